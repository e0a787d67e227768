/* What changed. */
#include "http/request.h"
#include "query/diff.h"
#include "query/zoom.h"

static int diff(struct request *request, struct error *err)
{
	AUTO(diff_release) struct diff result = {0};
	int64_t max_nodes = request_integer(request, "max_nodes");

	request->query.base = request_parameter(request, "base");
	if (!request->query.base)
		return error_set(err, -EINVAL,
		                 "a diff needs base=RANGE, such as base=now-2h..now-1h");
	if (query_diff(request->store, &request->query, request_integer(request, "top"), &result,
	               err) < 0)
		return err->code;
	if (answer_zoom(&result.answer, request_parameter(request, "root"),
	                request_parameter(request, "zoom"), &max_nodes, err) < 0)
		return err->code;
	diff_put_json(&result, max_nodes, &request->body);
	return 0;
}

static const struct parameter diff_words[] = {
	TEXT_WORD("base", "The range to compare with."),
	TEXT_WORD("base_where", "The matchers of the base, in place of where."),
	{0},
};

static const struct field side_fields[] = {
	FIELD("from", "time", "The start of the time that was used."),
	FIELD("to", "time", "Its end."),
	FIELD("total", "number", "The sum of all that is selected."),
	FIELD("samples", "integer", "How many samples that is."),
	FIELD("lost", "integer", "Samples that are missing."),
	FIELD("estimated", "boolean", "Some values are inferred, not observed."),
	FIELD("seconds", "number", "How much of the time was watched."),
	{0},
};

static const struct field diff_fields[] = {
	ALL_OF(answer_fields),
	FIELD("summary", "string", "The finding, in a sentence."),
	FIELD("verdict", "string?", "Null when there is too little data for one."),
	FIELD("rate_per", "string?", "What rates are divided by."),
	{"base", "object", "The base side.", side_fields},
	{"new", "object", "The new side.", side_fields},
	OBJECT("rows", "[object]", "One for each function, about its strongest change.",
               FIELD("name", "string", "The function."),
               FIELD("image", "string", "Its binary or library."),
               FIELD("base", "number", "Its value in the base."),
               FIELD("new", "number", "Its value on the new side."),
               FIELD("base_share", "number", "Of the base's total."),
               FIELD("new_share", "number", "Of the new side's total."),
               FIELD("base_rate", "number?", "The base's value per second or per run."),
               FIELD("new_rate", "number?", "The same for the new side."),
               FIELD("measure", "string", "self or total."),
               FIELD("basis", "string", "share or rate."),
               FIELD("change_pct", "number?", "Relative; null for new code."),
               FIELD("q_value", "number?", "The false discovery rate at which it is a finding."),
               FIELD("significant", "boolean?", "Null with no verdict.")),
	{"tree", "object", "The call tree of both sides.", graph_fields},
	{0},
};

const struct route diff_routes[] = {
	{.path = "/api/v1/diff",
         .access = ROUTE_READ,
         .name = "diff",
         .summary = "What changed between two ranges or selections",
         .parameters = {QUERY_WORDS, diff_words, top_words, graph_words, zoom_words},
         .fields = diff_fields,
         .answer = diff},
	{0},
};
