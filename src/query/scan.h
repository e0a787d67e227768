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

/* One block, while it is read. */
struct reader {
	struct scan *scan;
	const struct block *block;
	const struct coverage *hidden;
	const struct batch *batch;
	struct node_state *nodes;
	uint32_t *path;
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

/* Whether the query takes any of this time from the block. */
bool reader_covers(const struct reader *reader, struct time_range time);
/* Whether `where` holds for a label set and a thread of the batch: 1, 0 or an error. */
int reader_where_holds(const struct reader *reader, uint32_t labels, uint32_t thread,
                       struct error *err);
/* Must come before the two calls below; calling it again costs nothing. */
int reader_resolve_nodes(struct reader *reader, struct error *err);
/* By `focus` and `ignore`. */
bool reader_accepts_stack(const struct reader *reader, uint32_t stack);
/* Adds a stack of the batch under `root`. One reader serves one tree. */
uint32_t reader_merge_stack(struct reader *reader, uint32_t stack, struct tree *tree,
                            uint32_t root);

/* A node's frame in the graph. */
uint32_t reader_frame(const struct reader *reader, uint32_t node);

/* In lines.c. Like reader_merge_stack(), into the answer's graph, but frames get their lines. */
uint32_t reader_merge_lines(struct reader *reader, const struct sample *sample, uint32_t root);

/* In explain.c. Warns that nothing matched, and says what the data does cover. */
int scan_explain_nothing(struct scan *scan, struct error *err);
