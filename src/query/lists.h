/* What there is to ask for, as JSON. With no range in the query, it is that of all data. */
#pragma once

#include "query/query.h"

int list_types_json(struct store *store, const struct query *query, struct buffer *out,
                    struct error *err);
/* The keys, or the values of `key` if it is not NULL. */
int list_labels_json(struct store *store, const struct query *query, const char *key,
                     struct buffer *out, struct error *err);
int list_snapshots_json(struct store *store, struct buffer *out, struct error *err);
