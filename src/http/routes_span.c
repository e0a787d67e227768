/* Spans and counters. */
#include "http/request.h"
#include "query/counters.h"
#include "query/spans.h"

static int spans(struct request *request, struct error *err)
{
	AUTO(spans_release) struct spans result = {0};
	struct span_query words = {.include = request_parameter(request, "include"),
	                           .exclude = request_parameter(request, "exclude"),
	                           .iterations = request_parameter(request, "iterations"),
	                           .min_duration = request_parameter(request, "min_duration"),
	                           .sort = request_parameter(request, "sort"),
	                           .group = request_parameter(request, "group"),
	                           .summary = request_switch(request, "summary"),
	                           .top = request_integer(request, "top")};

	if (query_spans(request->store, &request->query, &words, &result, err) < 0)
		return err->code;
	spans_put_json(&result, &request->body);
	return 0;
}

static const struct parameter span_words[] = {
	SWITCH_WORD("summary", "Sum the spans by name."),
	TEXT_WORD("group", "In a summary, merge the domains in which a regular expression is "
                           "found. Commas part several."),
	TEXT_WORD("include", "Keep the spans whose name has this regular expression."),
	TEXT_WORD("exclude", "Drop the spans whose name has this regular expression."),
	TEXT_WORD("iterations", "Which occurrences of each name to keep, such as 2-5."),
	TEXT_WORD("min_duration", "Drop shorter spans, such as 1ms."),
	TEXT_WORD("sort", "The column to order by."),
	{0},
};

static const struct field span_fields[] = {
	ALL_OF(answer_fields),
	OBJECT("domains?", "[object]", "In a summary, the sums of each domain or group.",
               FIELD("domain", "string", "Its name, or its group's pattern."),
               FIELD("calls", "integer", "How many spans."),
               FIELD("total", "integer", "The sum of their durations."),
               FIELD("self", "integer", "That less the durations of nested spans."),
               FIELD("share", "number", "Of the self time of all domains.")),
	OBJECT("rows", "[object]", "A span or, in a summary, a name. Times are in nanoseconds.",
               FIELD("domain", "string", "Such as gpu."),
               FIELD("name", "string", "The span's name."),
               FIELD("self", "integer", "The duration less that of nested spans."),
               FIELD("wait", "integer", "For how long it was queued."),
               FIELD("bytes", "integer", "Moved or allocated."),
               FIELD("estimated", "boolean", "The duration is inferred, not observed."),
               FIELD("time?", "time", "A span's start."),
               FIELD("duration?", "integer", "A span's length."),
               FIELD("track?", "string", "Where a span ran."),
               FIELD("host?", "string", "A span's host."),
               FIELD("gpu?", "string", "A span's device."),
               FIELD("engine?", "string", "A span's engine."),
               FIELD("process?", "string", "The name of a span's process."),
               FIELD("pid?", "integer?", "Its id."),
               FIELD("thread?", "string", "The name of a span's thread."),
               FIELD("tid?", "integer?", "Its id."),
               FIELD("stack?", "[string]", "What began a span, root first."),
               FIELD("calls?", "integer", "In a summary, how many spans."),
               FIELD("total?", "integer", "In a summary, the sum of their durations."),
               FIELD("share?", "number", "In a summary, of its domain's self time."),
               FIELD("min?", "integer", "In a summary, the shortest."),
               FIELD("max?", "integer", "In a summary, the longest."),
               FIELD("p50?", "integer", "In a summary, the median."),
               FIELD("p99?", "integer", "In a summary, the 99th percentile."),
               FIELD("exact_percentiles?", "boolean", "Otherwise they are within 1.6%.")),
	{0},
};

static int counters(struct request *request, struct error *err)
{
	AUTO(counter_table_release) struct counter_table table = {0};

	if (query_counters(request->store, &request->query, request_parameter(request, "name"),
	                   request_integer(request, "buckets"), &table, err) < 0)
		return err->code;
	counter_table_put_json(&table, &request->body);
	return 0;
}

static const struct parameter counter_words[] = {
	TEXT_WORD("name", "Keep the counters whose name has this regular expression."),
	INTEGER_WORD("buckets", 0, COUNTERS_MAX_BUCKETS, 200,
                     "At most this many steps; 0 gives only the summaries."),
	{0},
};

static const struct field counter_fields[] = {
	FIELD("from", "time", "The start of the time that was really used."),
	FIELD("to", "time", "Its end."),
	FIELD("resolution", "string", "The coarsest data that was read."),
	FIELD("partial", "boolean", "Some data could not be read."),
	FIELD("warnings", "[string]", "What a reader of this answer should know."),
	FIELD("start?", "time", "Of the first bucket."),
	FIELD("step?", "integer", "A bucket's length in nanoseconds."),
	OBJECT("series", "[object]", "By name, then labels.",
               FIELD("name", "string", "The counter."), FIELD("unit", "string", "Of its values."),
               FIELD("labels", "map", "Whose it is."),
               FIELD("points", "integer", "How many readings."),
               FIELD("min", "number?", "The least."), FIELD("mean", "number?", "Their mean."),
               FIELD("max", "number?", "The greatest."), FIELD("last", "number?", "The latest."),
               FIELD("last_time", "time", "When that was read."),
               FIELD("values?", "[number?]", "The mean in each bucket.")),
	{0},
};

const struct route span_routes[] = {
	{.path = "/api/v1/spans",
         .access = ROUTE_READ,
         .name = "spans",
         .summary = "GPU jobs, tasks and traced calls, listed or summed by name",
         .parameters = {QUERY_WORDS, span_words, top_words},
         .fields = span_fields,
         .answer = spans},
	{.path = "/api/v1/counters",
         .access = ROUTE_READ,
         .name = "counters",
         .summary = "Values over time, such as how busy a GPU was",
         .parameters = {range_words, timeout_words, counter_words},
         .fields = counter_fields,
         .answer = counters},
	{0},
};
