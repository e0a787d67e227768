#include "query/timeline.h"

#include <math.h>

#include "base/decimal.h"
#include "base/json.h"
#include "base/text.h"
#include "query/merge.h"

struct cell {
	uint32_t group, bucket;
	double value;
};

/* Cells are sparse, since a label may have a hundred thousand values that each live briefly. */
struct gatherer {
	struct time_sink sink;
	struct timeline *timeline;
	struct time_range time;
	size_t max_buckets;
	ARRAY(struct cell) cells;
	struct map places; /* of cells, plus one, by group and bucket */
	bool failed;
};

struct group {
	uint32_t frame;
	double size;
	const char *name; /* NULL for a frame that has no cells */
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
	struct gatherer *gatherer = CONTAINER_OF(sink, struct gatherer, sink);
	struct timeline *timeline = gatherer->timeline;
	int64_t last = MAX(time.to - 1, time.from);

	/* One bucket is held back, since the first starts before the range does. */
	timeline->step =
		timeline_round_step((last - time.from) / (int64_t)(gatherer->max_buckets - 1) + 1);
	timeline->start = time.from / timeline->step * timeline->step;
	timeline->bucket_count = (last - timeline->start) / timeline->step + 1;
	gatherer->time = time;
	sink->step = timeline->step;
	return 0;
}

/* The part of a bucket that is in the range. */
static struct time_range bucket_time(const struct gatherer *gatherer, size_t bucket)
{
	const struct timeline *timeline = gatherer->timeline;
	int64_t from = timeline->start + (int64_t)bucket * timeline->step;

	return (struct time_range){MAX(from, gatherer->time.from),
	                           from + MIN(timeline->step, gatherer->time.to - from)};
}

static void add_to_cell(struct gatherer *gatherer, struct cell cell)
{
	uint64_t key = (uint64_t)cell.group << 32 | cell.bucket;
	size_t place = map_get(&gatherer->places, key);

	if (place)
		gatherer->cells.items[place - 1].value += cell.value;
	else
		gatherer->failed |= ARRAY_PUSH(gatherer->cells, cell) < 0 ||
		                    map_put(&gatherer->places, key, gatherer->cells.count) < 0;
}

/* A value with no instant of its own is spread evenly over its time. */
static void add(struct time_sink *sink, struct time_range time, uint32_t group, double value)
{
	struct gatherer *gatherer = CONTAINER_OF(sink, struct gatherer, sink);
	const struct timeline *timeline = gatherer->timeline;
	int64_t length = time_overlap(time, gatherer->time);
	size_t bucket = (MAX(time.from, timeline->start) - timeline->start) / timeline->step;

	for (; bucket < timeline->bucket_count && bucket_time(gatherer, bucket).from < time.to;
	     bucket++) {
		double share = share_of(time_overlap(time, bucket_time(gatherer, bucket)), length);

		add_to_cell(gatherer, (struct cell){group, bucket, value * share});
	}
}

static int largest_first(const void *a, const void *b)
{
	const struct group *x = a, *y = b;

	if (!x->name || !y->name)
		return COMPARE(!x->name, !y->name);
	return COMPARE(y->size, x->size) ?: strcmp(x->name, y->name);
}

static int add_series(struct timeline *timeline, const char *name)
{
	if (ARRAY_PUSH(timeline->series, (struct timeline_series){.name = name}) < 0)
		return -ENOMEM;
	ARRAY_LAST(timeline->series).values = calloc(timeline->bucket_count, sizeof(double));
	return ARRAY_LAST(timeline->series).values ? 0 : -ENOMEM;
}

/* Makes the series, and notes which of them each group's frame goes to. */
static int choose_series(struct gatherer *gatherer, size_t top, uint32_t *series_of)
{
	struct timeline *timeline = gatherer->timeline;
	const struct frame_table *frames = &timeline->answer.graph.frames;
	size_t count = frame_table_count(frames);
	AUTO_FREE struct group *groups = calloc(count, sizeof(*groups));

	if (!groups)
		return -ENOMEM;
	ARRAY_FOREACH(cell, gatherer->cells) {
		const char *name = frame_table_get(frames, cell->group).name;

		groups[cell->group].frame = cell->group;
		groups[cell->group].name = *name ? name : "[none]";
		groups[cell->group].size += fabs(cell->value);
	}
	qsort(groups, count, sizeof(*groups), largest_first);
	for (size_t rank = 0; rank < count && groups[rank].name; rank++) {
		if (rank <= top &&
		    add_series(timeline, rank < top ? groups[rank].name : "[other]") < 0)
			return -ENOMEM;
		ARRAY_LAST(timeline->series).folded += rank >= top;
		series_of[groups[rank].frame] = MIN(rank, top);
	}
	return 0;
}

static int fill_series(struct gatherer *gatherer, const struct timeline_words *words)
{
	struct timeline *timeline = gatherer->timeline;
	AUTO_FREE uint32_t *series_of =
		calloc(frame_table_count(&timeline->answer.graph.frames), sizeof(*series_of));

	timeline->covered = calloc(timeline->bucket_count, sizeof(*timeline->covered));
	if (!series_of || !timeline->covered ||
	    (words->by ? choose_series(gatherer, words->top ?: TIMELINE_MAX_SERIES, series_of)
	               : add_series(timeline, "all")) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < timeline->bucket_count; i++)
		timeline->covered[i] = share_of(
			coverage_within(&gatherer->sink.coverage, bucket_time(gatherer, i)),
			timeline->step);
	ARRAY_FOREACH(cell, gatherer->cells) {
		struct timeline_series *series = &timeline->series.items[series_of[cell->group]];

		series->values[cell->bucket] += cell->value;
		/* An import with no duration covers no time, but its bucket is no gap. */
		if (timeline->covered[cell->bucket] == 0)
			timeline->covered[cell->bucket] = cell->value != 0;
	}
	/* Not the sum of the buckets, since a level's total is its mean. */
	ARRAY_FOREACH(node, timeline->answer.outline.nodes)
		if (node->depth == (words->by != NULL) && timeline->series.count)
			timeline->series.items[series_of[node->frame]].total += decimal_to_double(
				node->total[SIDE_NEW], timeline->answer.outline.scale);
	return 0;
}

static int parse_by(const char *by, struct merge_options *options, struct error *err)
{
	if (text_equal(by, "process"))
		options->group_keys[0] = "comm";
	else if (text_equal(by, "thread") || text_equal(by, "task"))
		options->group_keys[0] = by;
	else if (text_starts_with(by, "label:") && by[strlen("label:")] && !strchr(by, ','))
		options->group_keys[0] = by + strlen("label:");
	else
		return error_set(
			err, -EINVAL,
			"cannot split a timeline by '%.100s': write one of process, thread, "
			"task or label:KEY; to follow a function, use focus",
			by);
	options->group_key_count = 1;
	return 0;
}

static void gatherer_release(struct gatherer *gatherer)
{
	coverage_release(&gatherer->sink.coverage);
	ARRAY_FREE(gatherer->cells);
	map_release(&gatherer->places);
}

int query_timeline(struct store *store, const struct query *query,
                   const struct timeline_words *words, struct timeline *ret, struct error *err)
{
	AUTO(gatherer_release)
	struct gatherer gatherer = {.sink = {.begin = begin, .add = add},
	                            .timeline = ret,
	                            .max_buckets = MAX(words->max_buckets, 2)};
	struct merge_options options = {.sink = &gatherer.sink};

	if ((words->by && parse_by(words->by, &options, err) < 0) ||
	    query_merge(store, query, &options, &ret->answer, err) < 0)
		return err->code;
	return gatherer.failed || fill_series(&gatherer, words) < 0 ? error_nomem(err) : 0;
}

static void put_reals(const char *key, const double *values, size_t count, struct buffer *out)
{
	json_open(out, key, '[');
	for (size_t i = 0; i < count; i++)
		json_real(out, NULL, values[i]);
	json_close(out, ']');
}

void timeline_put_json(const struct timeline *timeline, struct buffer *out)
{
	json_open(out, NULL, '{');
	answer_put_json(&timeline->answer, out);
	json_time(out, "start", timeline->start);
	json_integer(out, "step", timeline->step);
	put_reals("covered", timeline->covered, timeline->bucket_count, out);
	json_open(out, "series", '[');
	ARRAY_FOREACH(series, timeline->series) {
		json_open(out, NULL, '{');
		json_string(out, "name", series->name);
		json_real(out, "total", series->total);
		if (series->folded)
			json_integer(out, "folded", series->folded);
		put_reals("values", series->values, timeline->bucket_count, out);
		json_close(out, '}');
	}
	json_close(out, ']');
	json_close(out, '}');
}

void timeline_release(struct timeline *timeline)
{
	ARRAY_FOREACH(series, timeline->series)
		free(series->values);
	ARRAY_FREE(timeline->series);
	free(timeline->covered);
	answer_release(&timeline->answer);
}
