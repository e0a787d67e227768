/*
 * The GPUs that sysfs shows, and when each may be asked. Most drivers resume a device to answer,
 * and start its idle timer again afterwards. So a suspended device is never asked, and an idle one
 * that could suspend is left alone for longer than that timer runs.
 */
#pragma once

#include "collect/counters/pmu.h"

struct gpu_node {
	char name[PART_NAME_SIZE]; /* "card0", "renderD128" */
	dev_t number;
};

/* The last value of a file that only counts up. */
struct gpu_total {
	uint64_t path_hash;
	int64_t value, time;
};

struct gpu_device {
	char name[GPU_NAME_SIZE], driver[PART_NAME_SIZE];
	char *folder; /* the device's own, in sysfs */
	ARRAY(struct gpu_node) nodes;
	bool is_tegra, is_present;

	bool is_asleep, may_ask; /* for this round */
	int64_t rests_until;
	ARRAY(struct gpu_total) totals;
	struct gpu_pmu pmu;
};

/* A zeroed one is empty. */
struct gpu_devices {
	ARRAY(struct gpu_device) all;
};

/* Adds the devices that have come and drops those that have gone. It asks no driver anything. */
void devices_find(struct gpu_devices *devices, const char *root);
void devices_release(struct gpu_devices *devices);

bool device_driver_is(const struct gpu_device *device, const char *driver);

/* Sets `is_asleep` and `may_ask`, and adds the reading of whether it is awake. */
void device_begin_round(struct gpu_device *device, int64_t now, struct gpu_readings *out);
bool device_fdinfo_allowed(const struct gpu_device *device);
/* Starts or ends a rest, by what the round's readings say. */
void device_end_round(struct gpu_device *device, int64_t now, const struct gpu_readings *round);
