/* The views of one selection's samples. */
#include "http/request.h"
#include "query/flamegraph.h"
#include "query/merge.h"
#include "query/report.h"
#include "query/timeline.h"

static int timeline(struct request *request, struct error *err)
{
	return query_timeline(request->store, &request->query, request_integer(request, "buckets"),
	                      &request->body, err);
}

static const struct parameter timeline_words[] = {
	INTEGER_WORD("buckets", 1, 10000, 200, "At most this many steps."),
	{0},
};

static const struct field timeline_fields[] = {
	ALL_OF(answer_fields),
	FIELD("start", "time", "Of the first bucket."),
	FIELD("step", "integer", "A bucket's length in nanoseconds."),
	FIELD("covered", "[number]", "The share of each bucket that was watched."),
	OBJECT("series", "[object]", "The lines to draw.",
               FIELD("name", "string", "A label's value, or all."),
               FIELD("values", "[number?]", "One for each bucket.")),
	{0},
};

static int flamegraph(struct request *request, struct error *err)
{
	AUTO(answer_release) struct answer answer = {0};

	if (query_merge(request->store, &request->query, NULL, &answer, err) < 0)
		return err->code;
	flamegraph_put_json(&answer, request_integer(request, "max_nodes"), &request->body);
	return 0;
}

static const struct field flamegraph_fields[] = {
	ALL_OF(answer_fields),
	FIELD("incomplete_share", "number", "The share whose stacks were not walked to their end."),
	ALL_OF(graph_fields),
	{0},
};

static int report(struct request *request, struct error *err)
{
	AUTO(report_release) struct report result = {0};

	if (query_report(request->store, &request->query, request_parameter(request, "by"),
	                 request_integer(request, "top"), &result, err) < 0)
		return err->code;
	report_put_json(&result, &request->body);
	return 0;
}

static const struct parameter report_words[] = {
	TEXT_WORD("by",
                  "function (the default), image, line, process, thread or label:KEY. A comma "
                  "list nests."),
	{0},
};

static const struct field report_fields[] = {
	ALL_OF(answer_fields),
	FIELD("incomplete_share", "number", "The share whose stacks were not walked to their end."),
	OBJECT("rows", "[object]", "Most self first.",
               FIELD("name", "string", "What the row is about."),
               FIELD("image", "string", "A function's binary or library."),
               FIELD("self", "number", "Its own value."),
               FIELD("total", "number", "With all that it calls."),
               FIELD("rows?", "[same]", "By the next key of by.")),
	{0},
};

const struct route profile_routes[] = {
	{.path = "/api/v1/timeline",
         .access = ROUTE_READ,
         .name = "timeline",
         .summary = "The total over time",
         .parameters = {QUERY_WORDS, timeline_words},
         .fields = timeline_fields,
         .answer = timeline},
	{.path = "/api/v1/flamegraph",
         .access = ROUTE_READ,
         .name = "flamegraph",
         .summary = "The merged call tree",
         .parameters = {QUERY_WORDS, graph_words},
         .fields = flamegraph_fields,
         .answer = flamegraph},
	{.path = "/api/v1/report",
         .access = ROUTE_READ,
         .name = "report",
         .summary = "Functions, lines, images or processes, ranked by what they cost",
         .parameters = {QUERY_WORDS, top_words, report_words},
         .fields = report_fields,
         .answer = report},
	{0},
};
