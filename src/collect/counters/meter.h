/* Reads every GPU counter there is, in rounds. It needs no privileges, but sees more with them. */
#pragma once

#include "collect/counters/clients.h"
#include "collect/counters/nvml.h"

/* Set `root`, and the filter of `holders` if there is one; zero the rest. */
struct gpu_meter {
	const char *root; /* the folder that holds sys, proc and dev: "" for this machine */
	struct gpu_devices devices;
	struct holders holders;
	struct gpu_clients clients;
	struct nvml nvml;
	int64_t next_find;
};

#define GPU_FIND_INTERVAL_NS 5000000000LL

/* Whether there is anything to read. It only lists a few folders. */
bool meter_has_work(const char *root);

/* Replaces the contents of `ret`. Shares are of the time since the round before. It may be slow. */
void meter_read(struct gpu_meter *meter, int64_t now, struct gpu_readings *ret);

/* Says what the round read, or why not. Returns whether all is well. */
bool meter_describe(const struct gpu_meter *meter, const struct gpu_readings *round,
                    struct buffer *out);
void meter_release(struct gpu_meter *meter);

#define NO_GPU_TEXT "no GPU: there is no DRM render node, NVIDIA device or Tegra GPU in /sys"
