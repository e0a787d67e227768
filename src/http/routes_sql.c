#include "http/request.h"
#include "sql/statement.h"

static int sql(struct request *request, struct error *err)
{
	AUTO(sql_result_release) struct sql_result result = {0};

	if (sql_run(request->store, &request->query, request_parameter(request, "query"),
	            SQL_SERVER_LIMITS, &result, err) < 0)
		return err->code;
	sql_result_put_json(&result, &request->body);
	return 0;
}

const struct route sql_routes[] = {
	{
		.path = "/api/v1/sql",
		.access = ROUTE_READ,
		.name = "sql",
		.summary = "The rows of a read-only SQL statement over the documented views.",
		.parameters = {WORDS(
			NEEDED_WORD("query", "One SELECT statement."),
			TEXT_WORD("range",
                                  "What the views hold, as for other routes. The default is all."),
			TEXT_WORD("names",
                                  "C++ and Rust names: full (the default), short or mangled."),
			TEXT_WORD("timeout",
                                  "Stop after this long, if that is within the server's limit."))},
		.fields = FIELDS(
			FIELD("from", "time", "The start of the data that was read."),
			FIELD("to", "time", "Its end."),
			FIELD("resolution", "string", "The coarsest of it: raw, 5m, 1h or 1d."),
			FIELD("lost", "integer", "How many samples it lacks."),
			FIELD("pruned_share", "number", "The share whose stacks a rollup cut."),
			FIELD("estimated", "boolean", "Whether any of its values is inferred."),
			FIELD("partial", "boolean",
                              "Whether rows are missing; a warning says why."),
			FIELD("warnings", "[string]", "What to know before trusting the rows."),
			FIELD("columns", "[string]", "The names of the columns, in their order."),
			FIELD("rows", "[any]", "An object for each row, by column.")),
		.answer = sql,
	},
	{0},
};
