#include "http/request.h"
#include "query/regressions.h"

static int regressions(struct request *request, struct error *err)
{
	AUTO(regressions_release) struct regressions result = {0};

	if (query_regressions(request->store, &request->query, request_integer(request, "top"),
	                      &result, err) < 0)
		return err->code;
	regressions_put_json(&result, &request->body);
	return 0;
}

static const struct field deployment_fields[] = {
	FIELD("at", "time", "The start of the first window with the new build."),
	FIELD("done_by", "time", "By when the last host had it."),
	FIELD("image", "string", "The binary or library."),
	FIELD("old_build_id", "string", "The build that went."),
	FIELD("build_id", "string", "The build that came."),
	FIELD("host", "string", "The first host to get it."),
	FIELD("host_count", "integer", "How many got it."),
	{0},
};

static const struct field change_fields[] = {
	FIELD("name", "string", "The function."),
	FIELD("image", "string", "Its binary or library."),
	FIELD("at", "time", "The likeliest time of the change."),
	FIELD("earliest", "time", "The earliest time that fits."),
	FIELD("latest", "time", "The latest time that fits."),
	FIELD("until", "time?", "When the level went back, if it did."),
	FIELD("direction", "string", "up or down."),
	FIELD("before_share", "number", "Its share before."),
	FIELD("after_share", "number", "Its share after."),
	FIELD("before_rate", "number?", "Its value a second before; of a level, its mean."),
	FIELD("after_rate", "number?", "Likewise after."),
	FIELD("cost", "number?", "The rate that the change added, apart from any change in load."),
	FIELD("measure", "string", "self, or total for the function with its callees."),
	FIELD("basis", "string", "share or rate: the one that showed it more surely."),
	FIELD("change_pct", "number?", "Of that share or rate; null for new code."),
	FIELD("q_value", "number", "The false discovery rate at which it would be listed."),
	FIELD("within", "string?", "The caller whose change this is a part of."),
	FIELD("hosts", "[string]", "Up to eight hosts that show it; empty if most do."),
	{"deployment", "object?", "The deployment at that time.", deployment_fields},
	FIELD("base", "string", "The range before, for a diff."),
	FIELD("range", "string", "The range after."),
	{0},
};

static const struct field regressions_fields[] = {
	FIELD("summary", "string", "The costliest change, in one sentence."),
	FIELD("verdict", "string?",
              "regression, improvement, total (only the whole moved) or unchanged; null with too "
              "little data."),
	ALL_OF(answer_fields),
	FIELD("slices", "integer", "How many slices of time had samples."),
	FIELD("functions_tested", "integer", "How many functions were large enough to test."),
	FIELD("searched_from", "time?", "An earlier change is too near the start to show."),
	FIELD("searched_to", "time?", "A later change is too near the end to show."),
	FIELD("passing_changes", "boolean", "Spikes or recurring changes were seen and left out."),
	{"rows", "[object]", "The costliest first; improvements last.", change_fields},
	FIELD("rows_left_out", "integer", "By top."),
	{"total_changes", "[object]", "Where all functions moved together.", change_fields},
	{"deployments", "[object]", "Changes of build id, oldest first.", deployment_fields},
	{0},
};

const struct route regressions_routes[] = {
	{.path = "/api/v1/regressions",
         .access = ROUTE_READ,
         .name = "regressions",
         .summary = "The functions whose level changed in a range, and when",
         .parameters = {QUERY_WORDS, top_words},
         .fields = regressions_fields,
         .answer = regressions},
	{0},
};
