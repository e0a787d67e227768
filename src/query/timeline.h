/* A query's values over time, whole or split by a label. */
#pragma once

#include "query/query.h"

#define TIMELINE_DEFAULT_BUCKETS 200
#define TIMELINE_MAX_BUCKETS 10000
#define TIMELINE_DEFAULT_SERIES 10
#define TIMELINE_MAX_SERIES 200

struct timeline_words {
	const char *by; /* process, thread, task or label:KEY; NULL for one series */
	size_t max_buckets;
	size_t top; /* how many series are not folded into the rest; 0 for the most allowed */
};

struct timeline_series {
	const char *name;
	size_t folded; /* in the series of the rest, how many it stands for; else 0 */
	double total;
	double *values; /* by bucket */
};

struct timeline {
	struct answer answer;
	int64_t start, step;
	size_t bucket_count;
	double *covered;                      /* the share of each bucket that was watched */
	ARRAY(struct timeline_series) series; /* the largest first, and the rest last */
};

/* A round step of at least `least`, so that buckets stay put as a live range moves on. */
int64_t timeline_round_step(int64_t least);

/* `ret` starts zeroed; release it also after a failure. */
int query_timeline(struct store *store, const struct query *query,
                   const struct timeline_words *words, struct timeline *ret, struct error *err);
void timeline_put_json(const struct timeline *timeline, struct buffer *out);
void timeline_release(struct timeline *timeline);
