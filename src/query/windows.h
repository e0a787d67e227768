/* The stored windows of a query, each whole and self-contained, for carrying to another store. */
#pragma once

#include "query/query.h"

struct window_sink {
	/* `whole_job` holds only if all the job's windows come. */
	int (*add)(struct window_sink *sink, const struct batch *batch, bool whole_job,
	           struct error *err);
};

/*
 * A window is known by its run and number wherever it goes, so it must never be changed: the range
 * is rounded outward, `type` and `where` may only choose whole runs, and a word that would cut a
 * window gives -EINVAL. So does a selection with no windows. `answer` gets only warnings.
 */
int query_windows(struct store *store, const struct query *query, struct window_sink *sink,
                  struct answer *answer, struct error *err);
