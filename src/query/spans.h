/*
 * Spans, listed or summed by name. A span is in a range if it ended there, so each counts once
 * however a range is split. Memory follows `top` and the distinct names and stacks, not the range.
 */
#pragma once

#include "query/query.h"

#define SPANS_MAX_ROWS 1000000

/* Each word is as the user typed it, or NULL for its default. */
struct span_query {
	const char *include, *exclude, *iterations, *min_duration, *sort;
	const char *group; /* patterns, with commas between them */
	bool summary;
	size_t top; /* 0 keeps all rows */
};

/* What the spans of one group have in common. All are strings of the answer. */
struct span_source {
	uint32_t domain, name, host, gpu, engine, process, thread;
	uint32_t pid, tid; /* numbers; 0 when unknown */
};

struct span_row {
	int64_t start, duration, wait, self, bytes;
	struct span_source source;
	uint32_t track; /* a string of the answer */
	uint32_t stack; /* a node of `stacks` */
	bool estimated;
};

struct span_sum {
	uint32_t domain, name; /* strings of the answer */
	int64_t calls, total, self, wait, bytes, min, max, p50, p99;
	double share; /* of its domain's self time; for a domain, of that of all */
	bool estimated;
	bool exact_percentiles; /* otherwise they are within 1.6% */
};

struct spans {
	struct answer answer; /* its samples are the spans that match, its total their durations */
	bool summary;
	ARRAY(struct span_row) rows;
	ARRAY(struct span_sum) sums; /* in place of `rows` in a summary */
	ARRAY(struct span_sum)
	domains;              /* in a summary, most self first; without names and percentiles */
	size_t rows_left_out; /* by `top` */
	struct tree stacks;   /* of the frames of the answer's graph */
};

/* The query's type is a domain. `ret` starts zeroed; release it also after a failure. */
int query_spans(struct store *store, const struct query *query, const struct span_query *words,
                struct spans *ret, struct error *err);
void spans_release(struct spans *spans);

/* Makes the same summary of batches as they pass, with no store. */
struct span_summer;

/* `ret_spans` starts zeroed, and outlives the summer. */
int span_summer_new(const char *group, struct spans *ret_spans, struct span_summer **ret,
                    struct error *err);
int span_summer_add(struct span_summer *summer, const struct batch *batch, struct error *err);
int span_summer_finish(struct span_summer *summer, struct error *err);
void span_summer_free(struct span_summer *summer);

static inline const char *spans_text(const struct spans *spans, uint32_t string)
{
	return interner_text(&spans->answer.strings, string);
}

/* In spans_output.c. */

struct span_stack {
	ARRAY(struct frame) frames; /* root first */
};

/* Fills `stack` anew. Returns 0 or -ENOMEM. */
int spans_get_stack(const struct spans *spans, const struct span_row *row,
                    struct span_stack *stack);
void spans_put_json(const struct spans *spans, struct buffer *out);
