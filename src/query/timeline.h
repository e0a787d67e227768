#pragma once

#include "query/query.h"

/* Writes the query's values over time, in at most `max_buckets` equal steps, as JSON. */
int query_timeline(struct store *store, const struct query *query, size_t max_buckets,
                   struct buffer *out, struct error *err);
