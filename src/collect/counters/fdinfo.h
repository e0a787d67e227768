/* What a DRM descriptor's fdinfo says: the kernel's Documentation/gpu/drm-usage-stats.rst. */
#pragma once

#include "collect/counters/reading.h"

#define FDINFO_MAX_PARTS 16

struct fdinfo_engine {
	char name[PART_NAME_SIZE];
	uint64_t nanoseconds, cycles, total_cycles; /* each only ever grows, in the end */
	uint64_t capacity;                          /* how many engines the figures are a sum of */
	bool has_time, has_total_cycles;
};

struct fdinfo_region {
	char name[PART_NAME_SIZE];
	int64_t bytes;
	int rank; /* of the key that `bytes` came from */
};

struct fdinfo {
	uint64_t client; /* unique on its device */
	size_t engine_count, region_count;
	struct fdinfo_engine engines[FDINFO_MAX_PARTS];
	struct fdinfo_region regions[FDINFO_MAX_PARTS];
};

/* Whether the text names a client. Lines that are not understood are passed over. */
bool fdinfo_parse(const char *text, struct fdinfo *ret);

/*
 * The busy share of `engine` since `before`, which it then updates; -1 if that cannot be told.
 * A value may step back for a while, so `before` keeps the highest.
 */
int64_t fdinfo_advance(struct fdinfo *before, const struct fdinfo_engine *engine, int64_t elapsed);
