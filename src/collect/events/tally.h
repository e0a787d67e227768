/* What the counters add up to: sums over tasks, CPUs and kinds of core, scaled where they waited.
 */
#pragma once

#include "collect/events/counting.h"

struct tally_row {
	const struct listed_event *listed;
	const struct event_state *state;
	int64_t key; /* rows with the same are of one CPU, PMU, process or thread; -1 if not split
	              */
	const struct count_place *place; /* one of them, unless `key` is -1 */
	const char *pmu;                 /* likewise */
	int cpu;
	double value; /* in the event's unit; NAN if there is none */
	double running_share;
	double enabled, running; /* nanoseconds */
	bool is_scaled;
	bool is_partial; /* some of the scope is missing from the value */
};

/* A figure derived from the rows. */
struct tally_figure {
	char name[64];
	const char *unit;            /* "ratio", "share" or "hertz" */
	const struct tally_row *row; /* the one that it is mainly about */
	double value;
	bool is_estimated;
};

struct tally {
	ARRAY(struct tally_row) rows; /* by key, then in the list's order */
	ARRAY(struct tally_figure) figures;
	int64_t elapsed;
};

enum tally_span {
	TALLY_STEP, /* between the last two readings */
	TALLY_TOTAL,
};

int tally_make(struct tally *ret, const struct counting *counting, enum tally_span span,
               int64_t elapsed, struct error *err);
void tally_release(struct tally *tally);

/* Why a row has no value, or a partial one; or NULL. */
const char *tally_row_reason(const struct tally_row *row);
