#pragma once

#include "query/query.h"

/* A round step of at least `least`, so that buckets stay put as a live range moves on. */
int64_t timeline_round_step(int64_t least);

/* Writes the query's values over time, in at most `max_buckets` equal steps, as JSON. */
int query_timeline(struct store *store, const struct query *query, size_t max_buckets,
                   struct buffer *out, struct error *err);
