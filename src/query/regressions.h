/* Scans a range for the functions whose level changed. docs/regressions.md has the method. */
#pragma once

#include "query/regressions_builds.h"

#define REGRESSIONS_MAX_HOSTS 8

enum moment {
	BEFORE,
	AFTER,
	MOMENT_COUNT,
};

/* A step in one function's level. The strings live as long as the answer. */
struct change {
	const char *name, *image;
	bool inclusive; /* the measure is its total, not its self */
	bool by_rate;   /* the basis of the test is its rate, not its share */
	double q_value;
	double share[MOMENT_COUNT];
	double rate[MOMENT_COUNT]; /* the answer's unit a second, or a level; NAN if unknown */
	double change_percent;     /* NAN for new code */
	double excess;             /* the share that it costs; negative for an improvement */
	double cost;               /* the same as a rate */

	int64_t at;
	struct time_range window;         /* in which it happened */
	int64_t until;                    /* when it went back, or 0 */
	const char *ranges[MOMENT_COUNT]; /* for a diff that shows it */
	const char *within;               /* the caller whose change this is a part of, or NULL */
	const struct deployment *deployment;
	const char *hosts[REGRESSIONS_MAX_HOSTS]; /* that show it most, if not all do */
	size_t host_count;                        /* may be more than are named */

	/* In the terms of the history. */
	uint32_t frame;
	size_t first, slice, end; /* the level before starts at `first`; that after ends at `end` */
	bool grew, dropped;
};

struct changes {
	ARRAY(struct change) list;
};

struct regressions {
	struct answer answer;
	bool is_level;
	bool judged; /* false with too little data */
	size_t slices, functions_tested;
	int64_t slice_length;
	struct time_range searched; /* a change outside it is too near an end of the data */
	struct changes functions;   /* the costliest first; improvements last */
	struct changes totals;      /* where everything moved together, in order of time */
	size_t rows_left_out;
	bool has_passing; /* spikes, periodic jobs or a daily cycle were seen, and are not listed */
	struct deployments deployments;
	struct buffer summary; /* one sentence */
};

/* `top` of 0 keeps all rows. `ret` starts zeroed; release it also after a failure. */
int query_regressions(struct store *store, const struct query *query, size_t top,
                      struct regressions *ret, struct error *err);
void regressions_release(struct regressions *result);

/* In regressions_output.c. */
void regressions_summarize(struct regressions *result);
struct short_text regressions_rate_text(const struct regressions *result, double rate);
/* How far the true time may lie from `at`. */
int64_t change_uncertainty(const struct change *change);
void regressions_put_json(const struct regressions *result, struct buffer *out);
