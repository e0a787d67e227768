/* NVIDIA's own driver tells nothing through sysfs or fdinfo. Its library is loaded if present. */
#pragma once

#include "collect/counters/holders.h"

/* A zeroed one has loaded nothing. */
struct nvml {
	struct nvml_calls *calls;
	bool is_attached;
	int64_t next_try;
	char problem[200]; /* with the cure; "" if there is none */
};

/* Asking attaches to the GPU, which wakes it. */
void nvml_read(struct nvml *nvml, const char *gpu, const struct holders *holders, int64_t now,
               struct gpu_readings *out);
/* Lets go of all GPUs, so that they can suspend. */
void nvml_detach(struct nvml *nvml);
void nvml_release(struct nvml *nvml);
