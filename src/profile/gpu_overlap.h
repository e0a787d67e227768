/*
 * A runtime and the DRM scheduler may both report one piece of work, with no id in common. Each
 * kernel's time is credit here, and the process's jobs that ran at about the same time pay with it.
 * So that time counts once, as the kernel's, also where one job holds many kernels.
 */
#pragma once

#include "base/array.h"
#include "profile/gpu_join.h"

/* The runtime's clock is only fitted to ours. */
#define GPU_OVERLAP_SLACK_NS NS_PER_MS
/* Beyond this, neighbours are merged. */
#define GPU_OVERLAP_MAX_KERNELS 16384

struct gpu_credit {
	int64_t start, end, reported;
	int64_t left;
	uint64_t device; /* its PCI address, or 0 for any */
};

/* Of one process. A zeroed one is empty. */
struct gpu_overlap {
	ARRAY(struct gpu_credit) credits; /* in the order of `reported` */
};

/* `reported` is when its end became known. `device` is the label `gpu`. */
void gpu_overlap_add_kernel(struct gpu_overlap *overlap, int64_t start, int64_t duration,
                            int64_t reported, const char *device);
/* Takes from each job's `execution` what kernels have counted, which may be all of it. */
void gpu_overlap_reduce(struct gpu_overlap *overlap, struct gpu_job *jobs, size_t count);
void gpu_overlap_expire(struct gpu_overlap *overlap, int64_t reported_before);
void gpu_overlap_release(struct gpu_overlap *overlap);
