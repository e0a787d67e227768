/* What `stat` prints. Each interval is written as it ends, so that a script can follow along. */
#pragma once

#include "cli/table.h"
#include "collect/events/tally.h"

struct stat_output {
	enum output_format format;
	const struct counting *counting;
	bool has_intervals;
	bool has_begun;
};

/* `at` is the time from the start to the interval's end. */
void stat_put_interval(struct stat_output *output, const struct tally *tally, int64_t at,
                       struct buffer *out);

/* `warnings` has a NUL after each. */
void stat_put_totals(struct stat_output *output, const struct tally *tally,
                     const struct buffer *warnings, struct buffer *out);
