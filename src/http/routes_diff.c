/* What changed. */
#include "http/request.h"
#include "query/diff.h"
#include "query/zoom.h"

static int diff(struct request *request, struct error *err)
{
	AUTO(diff_release) struct diff result = {0};
	int64_t max_nodes = request_integer(request, "max_nodes");
	struct diff_request words = {.top = request_integer(request, "top"),
	                             .fail_above = request_parameter(request, "fail_above")};

	request->query.base = request_parameter(request, "base");
	request->query.base_where = request_parameter(request, "base_where");
	if (!request->query.base && !request->query.base_where)
		return error_set(err, -EINVAL,
		                 "a diff needs base=RANGE, such as base=now-2h..now-1h, or "
		                 "base_where=MATCHERS");
	if (query_diff(request->store, &request->query, &words, &result, err) < 0)
		return err->code;
	if (answer_zoom(&result.answer, request_parameter(request, "root"),
	                request_parameter(request, "zoom"), &max_nodes, err) < 0)
		return err->code;
	diff_put_json(&result, max_nodes, &request->body);
	return 0;
}

static const struct parameter diff_words[] = {
	TEXT_WORD("base", "The range to compare with; with base_where, by default the same."),
	TEXT_WORD("base_where", "The matchers of the base, in place of where."),
	TEXT_WORD("fail_above",
                  "A percentage: the answer then says whether anything grew by more."),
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
	FIELD("runs", "integer", "How many whole jobs it is; 0 for a stretch of time."),
	FIELD("slices", "integer", "How many parts its noise was measured from."),
	{0},
};

static const struct field row_fields[] = {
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
	FIELD("significant", "boolean?", "Null with no verdict."),
	{0},
};

static const struct field diff_fields[] = {
	ALL_OF(answer_fields),
	FIELD("summary", "string", "The finding, in a sentence."),
	FIELD("verdict", "string?",
              "regression, improvement, changed or unchanged; null with too little data."),
	OBJECT("gate?", "object", "With fail_above.",
               FIELD("result", "string", "pass, fail or undecided."),
               FIELD("reason", "string", "Why, and what would decide it.")),
	FIELD("drift", "string", "checked, unchecked (too little earlier data) or not needed."),
	FIELD("path", "[string]",
              "The calls that hold most of the first row's change, root first."),
	FIELD("rate_per", "string?", "What rates are divided by."),
	{"base", "object", "The base side.", side_fields},
	{"new", "object", "The new side.", side_fields},
	{"overall", "object?", "The total, tested like a row; null where there are no rates.",
         row_fields},
	{"rows", "[object]", "One for each function, about its strongest change.", row_fields},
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
