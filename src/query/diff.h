#pragma once

#include "query/query.h"

/* What makes the two sides' absolute values comparable. */
enum rate_basis {
	RATE_NONE,       /* one side's length is unknown, so only shares are compared */
	RATE_PER_SECOND, /* of the time that was watched */
	RATE_PER_RUN,    /* both sides are whole jobs */
};

/* A function's strongest change. */
struct diff_row {
	const char *name, *image;
	bool inclusive; /* the measure is its total, not its self */
	bool by_rate;   /* the basis is its rate, not its share */
	int64_t value[SIDE_COUNT];
	double share[SIDE_COUNT];
	double rate[SIDE_COUNT]; /* in the answer's unit; NAN under RATE_NONE */
	double change_percent;   /* NAN for new code */
	double score;            /* what it is ranked by */
};

struct diff {
	struct answer answer;
	enum rate_basis rate_basis;
	double divisor[SIDE_COUNT];  /* seconds or runs */
	ARRAY(struct diff_row) rows; /* the most telling first */
	struct buffer summary;       /* one sentence */
};

/* `query->base` must be set. `top` of 0 keeps all rows. Release `ret` also after a failure. */
int query_diff(struct store *store, const struct query *query, size_t top, struct diff *ret,
               struct error *err);
void diff_release(struct diff *diff);

/* In diff_output.c. */
void diff_summarize(struct diff *diff);
struct short_text diff_rate_text(const struct diff *diff, double rate);
/* With `max_nodes` above 0 it includes the tree, and cuts the outline. */
void diff_put_json(struct diff *diff, size_t max_nodes, struct buffer *out);
