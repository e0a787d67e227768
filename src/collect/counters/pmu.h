/* Engine use from the perf PMUs of i915 and xe. Opening one takes CAP_PERFMON. */
#pragma once

#include "collect/counters/reading.h"

struct pmu_engine {
	char name[PART_NAME_SIZE];
	int busy_fd, total_fd; /* with no total, `busy` counts nanoseconds */
	uint64_t busy, total;
};

/* A zeroed one is closed. */
struct gpu_pmu {
	ARRAY(struct pmu_engine) engines;
	int64_t next_try;
};

/* An open i915 event neither wakes the device nor holds it awake. */
void pmu_open_i915(struct gpu_pmu *pmu, const char *root, const char *gpu);
/* An open xe event holds the device, and keeps it out of its idle states too. */
void pmu_open_xe(struct gpu_pmu *pmu, const char *root, const char *gpu);

/* Adds each engine's share since the last call. Returns the highest, or -1. */
int64_t pmu_read(struct gpu_pmu *pmu, const char *gpu, struct gpu_readings *out);
void pmu_close(struct gpu_pmu *pmu);
