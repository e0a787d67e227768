/* The process's region. It is made at the first marker, so a process with none pays nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "markers/abi.h"

/* The kernel zeroes it in a child, however that was forked. */
struct region_state {
	const uint32_t *listening; /* the region's; first, since flamewell.h reads it */
	struct marker_region *region;
	uint32_t was_tried;
	uint32_t generation; /* tells this region from the parent's */
};

extern __attribute__((visibility("hidden"))) struct region_state *region_state;
/* Outlives a fork. */
extern __attribute__((visibility("hidden"))) bool region_is_paused;

/* NULL if it cannot be made, or while another thread is slow to make it. */
struct marker_region *region_create(void);

static inline struct marker_region *region_get(void)
{
	struct marker_region *region = MARKERS_LOAD(MARKERS_LOAD(region_state)->region);

	return __builtin_expect(!!region, 1) ? region : region_create();
}

static inline struct marker_region *region_if_heard(void)
{
	struct marker_region *region = region_get();

	return region && __atomic_load_n(&region->header.listening, __ATOMIC_RELAXED) ? region
	                                                                              : NULL;
}

/* The quick test: false only if it is sure that nobody listens. It calls nothing. */
static inline bool region_may_be_heard(void)
{
	const struct marker_region *region = MARKERS_LOAD(MARKERS_LOAD(region_state)->region);

	return __builtin_expect(
		!region || __atomic_load_n(&region->header.listening, __ATOMIC_RELAXED), 0);
}

/* 0 if the pool is empty. */
uint32_t region_take_block(struct marker_region *region);
