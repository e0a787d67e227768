/* Answers a query with a merged graph. Every kind of answer starts here. */
#pragma once

#include "query/coverage.h"
#include "query/query.h"

#define MERGE_MAX_GROUP_KEYS 8
/* With `with_lines`, the line of the leaf of a sample that has none. */
#define NO_LINE UINT32_MAX

/* For a caller that wants to know when, not where: the graph then has only its root. */
struct time_sink {
	/* Called once, with the time of the range. Returns 0 or -ENOMEM. */
	int (*begin)(struct time_sink *sink, struct time_range time);
	/* `time` is a slot, or all of a batch whose samples have none. */
	void (*add)(struct time_sink *sink, struct time_range time, double value);
	struct coverage coverage; /* is filled in; the caller releases it */
};

/* The type of an answer about spans of every domain. */
#define ALL_SPANS "spans"

struct reader;

/* For a caller that wants spans in place of samples. See scan.h for the reader. */
struct span_sink {
	int (*read)(struct span_sink *sink, struct reader *reader, struct error *err);
	int (*finish)(struct span_sink *sink, struct error *err); /* after the last block */
	bool saw_any; /* set by `finish`, if there were spans before any filter */
};

struct merge_options {
	/* Every stack gets one more frame at its root for each of these labels, named by its value.
	 */
	const char *group_keys[MERGE_MAX_GROUP_KEYS];
	size_t group_key_count;
	bool with_lines; /* see lines.c */
	struct time_sink *sink;
	struct span_sink *spans;
};

/* `options` may be NULL. `ret` starts zeroed; release it also after a failure. */
int query_merge(struct store *store, const struct query *query, const struct merge_options *options,
                struct answer *ret, struct error *err);

/* The type that a query gets when it names none, or NULL if `types` is empty. */
const struct catalog_entry *default_type(const struct catalog *types);
