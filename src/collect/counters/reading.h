/* One value of one counter at one moment. The names and units are stored: docs/counters.md. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/buffer.h"

#define GPU_NAME_SIZE 64
#define PART_NAME_SIZE 32
#define PROCESS_NAME_SIZE 16

/* Shares are hundredths of a percent. */
#define SHARE_WHOLE 10000
#define SHARE_PERCENT 100

enum metric {
	METRIC_AWAKE,
	METRIC_BUSY,
	METRIC_ACTIVE,
	METRIC_ENGINE_BUSY,
	METRIC_MEMORY_BUSY,
	METRIC_MEMORY_USED,
	METRIC_MEMORY_TOTAL,
	METRIC_CLOCK,
	METRIC_POWER,
	METRIC_TEMPERATURE,
	METRIC_RAIL_POWER,
	METRIC_PROCESS_BUSY,
	METRIC_PROCESS_MEMORY,
	METRIC_COUNT,
};

struct metric_info {
	const char *name, *unit;
	unsigned scale;
	const char *part_label; /* the label that `part` goes under, or NULL */
};

extern const struct metric_info metrics[METRIC_COUNT];

struct gpu_reading {
	enum metric metric;
	char gpu[GPU_NAME_SIZE], part[PART_NAME_SIZE];
	pid_t pid; /* 0 for a whole device */
	char comm[PROCESS_NAME_SIZE];
	int64_t time; /* monotonic */
	int64_t value;
};

/* A zeroed one is empty. When memory runs out, readings are left out. */
struct gpu_readings {
	ARRAY(struct gpu_reading) all;
};

/* The new reading, valid until the next is added; or NULL. */
struct gpu_reading *readings_add(struct gpu_readings *readings, enum metric metric, const char *gpu,
                                 const char *part, int64_t value);

/* The reading of the same counter as `like`, or NULL. */
struct gpu_reading *readings_find(const struct gpu_readings *readings,
                                  const struct gpu_reading *like);

/* The highest of a GPU's values for a metric, or -1. */
int64_t readings_highest(const struct gpu_readings *readings, enum metric metric, const char *gpu);

/* Adds the labels that tell this counter from others of its name to a label set. */
void reading_set_labels(const struct gpu_reading *reading, struct buffer *set);

/* `part` of `whole`, kept within 0 and SHARE_WHOLE. */
int64_t share_from(double part, double whole);
