/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * Samples a stream of any rate, without bias. The stream is cut into blocks, and one unit of each,
 * drawn at random, stands for the whole block. A block's size is fixed before its unit is drawn, so
 * each unit's expected weight is 1, and a total is off by less than the last block. Blocks grow
 * slowly while samples come too fast, and are single units while they do not.
 * The host compiles this too, for its tests.
 */
#pragma once

#include "bpf/abi.h"

#define THINNING_BURST 128
/* So a block is about this share of all that came before it, at most. */
#define THINNING_GROWTH 256
#define THINNING_CROWDED_GROWTH 32
#define THINNING_STALE_NS 250000000
#define THINNING_MAX_BLOCK (1ULL << 24)

struct thinner {
	__u64 size, left; /* of the block */
	__u64 drawn;      /* the value of `left` at the unit that is sampled */
	__u64 began;
	__u64 paid_until; /* when the samples so far would end, one in each interval */
};

static inline __u64 thinning_random(void);
/* Whether samples pile up faster than they are read. */
static inline int thinning_is_crowded(void);

INLINE void thinner_begin_block(struct thinner *thinner, __u64 now, __u64 interval)
{
	__u64 size = thinner->size;

	if (thinner->paid_until < now)
		thinner->paid_until = now;
	if (now - thinner->began > THINNING_STALE_NS)
		size = thinner->paid_until == now ? 0 : size / 2;
	else if (thinning_is_crowded())
		size += size / THINNING_CROWDED_GROWTH + 1;
	else if (thinner->paid_until - now > THINNING_BURST * interval)
		size += size / THINNING_GROWTH + 1;
	else
		size -= (size + 7) / 8;
	size = size > THINNING_MAX_BLOCK ? THINNING_MAX_BLOCK : size ?: 1;
	thinner->size = thinner->left = size;
	thinner->drawn = thinning_random() % size + 1;
	thinner->began = now;
	thinner->paid_until += interval;
}

/* Returns the weight that a step of `units` is sampled with, or 0. */
INLINE __u64 thinner_take(struct thinner *thinner, __u64 units, __u64 now, __u64 interval)
{
	__u64 weight = 0;

	/* After a storm, a trickle would take long to fill the block. */
	if (now - thinner->began > THINNING_STALE_NS)
		thinner->left = 0;
	for (int blocks = 0; blocks < 2 && units; blocks++) {
		__u64 taken;

		if (!thinner->left) {
			thinner_begin_block(thinner, now, interval);
			/* It is sure to be sampled, and so takes the block's place. */
			if (units >= thinner->size) {
				thinner->left = 0;
				return weight + units;
			}
		}
		taken = units < thinner->left ? units : thinner->left;
		if (thinner->left - thinner->drawn < taken)
			weight += thinner->size;
		thinner->left -= taken;
		units -= taken;
	}
	return weight;
}
