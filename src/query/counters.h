/* Counters over a range: a summary of each series and, if asked for, its means in equal steps. */
#pragma once

#include "query/query.h"

#define COUNTERS_MAX_BUCKETS 10000

struct counter_bucket {
	double sum;
	uint64_t points;
};

struct counter_series {
	const char *name, *unit;
	struct labels labels;
	struct counter_bucket all;
	double min, max, last;
	int64_t last_time;
	struct counter_bucket *buckets;
};

/* A zeroed one is empty. */
struct counter_table {
	struct answer answer; /* for its time, its warnings and its strings */
	int64_t start, step;
	size_t bucket_count;
	ARRAY(struct counter_series) series; /* by name, then labels */
};

/*
 * Takes the query's range and `where`. `name` is a pattern, or NULL for all. With `max_buckets` 0
 * there are only summaries. Release `ret` also after a failure.
 */
int query_counters(struct store *store, const struct query *query, const char *name,
                   size_t max_buckets, struct counter_table *ret, struct error *err);
void counter_table_put_json(const struct counter_table *table, struct buffer *out);
void counter_table_release(struct counter_table *table);

/* NAN if it has no points. */
double counter_mean(struct counter_bucket bucket);

/* Writes a label set as the member "labels". */
void counter_labels_put_json(struct labels labels, struct buffer *out);
