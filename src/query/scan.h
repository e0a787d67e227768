/* Private to query/: the state of one side's pass over its blocks. */
#pragma once

#include "query/functions.h"
#include "query/matcher.h"
#include "query/merge.h"

struct scan {
	struct store *store;
	const struct query *query;
	const struct merge_options *options;
	struct answer *answer;
	struct matchers where;
	struct functions functions;

	enum side side;
	struct range range;
	struct coverage watched;
	struct coverage by_daemon; /* on `daemon_host`, the host of the latest recording seen */
	const char *daemon_host;
};

static inline bool is_thread_label(const char *key)
{
	return strcmp(key, "pid") == 0 || strcmp(key, "thread") == 0;
}

/*
 * In samples.c. Adds the samples and notes of a block that the query selects, less those at the
 * times in `hidden`. With -EBADMSG, nothing was added.
 */
int scan_block(struct scan *scan, const struct block *block, const struct coverage *hidden,
               struct error *err);

/* In explain.c. Warns that nothing matched, and says what the data does cover. */
int scan_explain_nothing(struct scan *scan, struct error *err);
