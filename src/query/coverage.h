/* Which times were watched: for rates, for the timeline, and to count no time twice. */
#pragma once

#include "store/store.h"

/* Stretches of time that rise and do not touch. A zeroed one is empty. */
struct coverage {
	ARRAY(struct time_range) stretches;
};

/* Quickest in the order of their starts. Returns 0 or -ENOMEM. */
int coverage_add(struct coverage *coverage, struct time_range time);
/* How much of `time` is covered. */
int64_t coverage_within(const struct coverage *coverage, struct time_range time);

/* How much of `time` the block watched. An import with no duration stands at an instant: none. */
int64_t block_watched(const struct block *block, struct time_range time);
int coverage_add_block(struct coverage *coverage, const struct block *block);

static inline void coverage_release(struct coverage *coverage)
{
	ARRAY_FREE(coverage->stretches);
}

static inline int64_t time_length(struct time_range time)
{
	return time.to - time.from;
}

static inline int64_t time_overlap(struct time_range a, struct time_range b)
{
	return MAX(MIN(a.to, b.to) - MAX(a.from, b.from), 0);
}
