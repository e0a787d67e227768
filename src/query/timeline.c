#include "query/timeline.h"

#include "base/json.h"
#include "query/merge.h"

struct timeline {
	struct time_sink sink;
	struct time_range time;
	int64_t start, step;
	size_t count; /* at first, the most that were asked for */
	double *values;
};

int64_t timeline_round_step(int64_t least)
{
	static const int64_t milliseconds[] = {20, 40, 100, 200, 500};
	static const int64_t seconds[] = {1,   2,   5,    10,   20,   30,    60,   120,
	                                  300, 600, 1800, 3600, 7200, 21600, 43200};

	for (size_t i = 0; i < COUNT_OF(milliseconds); i++)
		if (milliseconds[i] * NS_PER_MS >= least)
			return milliseconds[i] * NS_PER_MS;
	for (size_t i = 0; i < COUNT_OF(seconds); i++)
		if (seconds[i] * NS_PER_SECOND >= least)
			return seconds[i] * NS_PER_SECOND;
	return MIN((least - 1) / NS_PER_DAY + 1, INT64_MAX / NS_PER_DAY) * NS_PER_DAY;
}

static int begin(struct time_sink *sink, struct time_range time)
{
	struct timeline *timeline = CONTAINER_OF(sink, struct timeline, sink);
	int64_t last = MAX(time.to - 1, time.from);

	/* One bucket is held back, since the first starts before the range does. */
	timeline->step =
		timeline_round_step((last - time.from) / (int64_t)(timeline->count - 1) + 1);
	timeline->start = time.from / timeline->step * timeline->step;
	timeline->count = (last - timeline->start) / timeline->step + 1;
	timeline->time = time;
	timeline->values = calloc(timeline->count, sizeof(*timeline->values));
	return timeline->values ? 0 : -ENOMEM;
}

/* The part of a bucket that is in the range. */
static struct time_range bucket_time(const struct timeline *timeline, size_t bucket)
{
	int64_t from = timeline->start + (int64_t)bucket * timeline->step;

	return (struct time_range){MAX(from, timeline->time.from),
	                           from + MIN(timeline->step, timeline->time.to - from)};
}

/* A value with no instant of its own is spread evenly over its time. */
static void add(struct time_sink *sink, struct time_range time, uint32_t group, double value)
{
	struct timeline *timeline = CONTAINER_OF(sink, struct timeline, sink);
	int64_t length = time_overlap(time, timeline->time);
	size_t bucket = (MAX(time.from, timeline->start) - timeline->start) / timeline->step;

	(void)group;
	for (; bucket < timeline->count && bucket_time(timeline, bucket).from < time.to; bucket++)
		timeline->values[bucket] +=
			value * share_of(time_overlap(time, bucket_time(timeline, bucket)), length);
}

static void put_json(const struct timeline *timeline, const struct answer *answer,
                     struct buffer *out)
{
	json_open(out, NULL, '{');
	answer_put_json(answer, out);
	json_time(out, "start", timeline->start);
	json_integer(out, "step", timeline->step);
	json_open(out, "covered", '[');
	for (size_t i = 0; i < timeline->count; i++) {
		int64_t covered =
			coverage_within(&timeline->sink.coverage, bucket_time(timeline, i));

		/* An import with no duration covers no time, but its bucket is no gap. */
		json_real(out, NULL,
		          covered ? share_of(covered, timeline->step) : timeline->values[i] != 0);
	}
	json_close(out, ']');
	json_open(out, "series", '[');
	json_open(out, NULL, '{');
	json_string(out, "name", "all");
	json_open(out, "values", '[');
	for (size_t i = 0; i < timeline->count; i++)
		json_real(out, NULL, timeline->values[i]);
	buffer_puts(out, "]}]}");
}

int query_timeline(struct store *store, const struct query *query, size_t max_buckets,
                   struct buffer *out, struct error *err)
{
	struct timeline timeline = {.sink = {.begin = begin, .add = add},
	                            .count = MAX(max_buckets, 2)};
	struct merge_options options = {.sink = &timeline.sink};
	AUTO(answer_release) struct answer answer = {0};
	int status = query_merge(store, query, &options, &answer, err);

	if (status == 0)
		put_json(&timeline, &answer, out);
	coverage_release(&timeline.sink.coverage);
	free(timeline.values);
	return status;
}
