#pragma once

#include "query/query.h"

/* Pins the finest blocks of the query's range as a snapshot, with its `where` as the matcher. */
int query_save_snapshot(struct store *store, const struct query *query, const struct save *save,
                        struct error *err);
