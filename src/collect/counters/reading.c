#include "collect/counters/reading.h"

#include <stdio.h>

#include "base/text.h"
#include "profile/labels.h"

const struct metric_info metrics[METRIC_COUNT] = {
	[METRIC_AWAKE] = {"gpu-awake", "count", 0, NULL},
	[METRIC_BUSY] = {"gpu-busy", "percent", 2, NULL},
	[METRIC_ACTIVE] = {"gpu-active", "percent", 2, "sensor"},
	[METRIC_ENGINE_BUSY] = {"gpu-engine-busy", "percent", 2, "engine"},
	[METRIC_MEMORY_BUSY] = {"gpu-memory-busy", "percent", 2, NULL},
	[METRIC_MEMORY_USED] = {"gpu-memory-used", "bytes", 0, "region"},
	[METRIC_MEMORY_TOTAL] = {"gpu-memory-total", "bytes", 0, "region"},
	[METRIC_CLOCK] = {"gpu-clock", "hertz", 0, "sensor"},
	[METRIC_POWER] = {"gpu-power", "watts", 3, "sensor"},
	[METRIC_TEMPERATURE] = {"gpu-temperature", "celsius", 3, "sensor"},
	[METRIC_RAIL_POWER] = {"rail-power", "watts", 3, "sensor"},
	[METRIC_PROCESS_BUSY] = {"process-gpu-busy", "percent", 2, "engine"},
	[METRIC_PROCESS_MEMORY] = {"process-gpu-memory", "bytes", 0, "region"},
};

struct gpu_reading *readings_add(struct gpu_readings *readings, enum metric metric, const char *gpu,
                                 const char *part, int64_t value)
{
	struct gpu_reading reading = {.metric = metric, .value = value};

	text_copy(reading.gpu, sizeof(reading.gpu), gpu);
	text_copy(reading.part, sizeof(reading.part), part);
	return ARRAY_PUSH(readings->all, reading) < 0 ? NULL : &ARRAY_LAST(readings->all);
}

struct gpu_reading *readings_find(const struct gpu_readings *readings,
                                  const struct gpu_reading *like)
{
	ARRAY_FOREACH(reading, readings->all)
		if (reading->pid == like->pid && reading->metric == like->metric &&
		    text_equal(reading->gpu, like->gpu) && text_equal(reading->part, like->part))
			return reading;
	return NULL;
}

int64_t readings_highest(const struct gpu_readings *readings, enum metric metric, const char *gpu)
{
	int64_t highest = -1;

	ARRAY_FOREACH(reading, readings->all)
		if (reading->metric == metric && text_equal(reading->gpu, gpu))
			highest = MAX(highest, reading->value);
	return highest;
}

void reading_set_labels(const struct gpu_reading *reading, struct buffer *set)
{
	char pid[16];

	labels_set(set, "gpu", reading->gpu);
	if (metrics[reading->metric].part_label)
		labels_set(set, metrics[reading->metric].part_label, reading->part);
	if (!reading->pid)
		return;
	(void)snprintf(pid, sizeof(pid), "%d", reading->pid);
	labels_set(set, "pid", pid);
	labels_set(set, "comm", reading->comm);
}

int64_t share_from(double part, double whole)
{
	if (part <= 0 || whole <= 0)
		return 0;
	return part >= whole ? SHARE_WHOLE : (int64_t)(part / whole * SHARE_WHOLE + 0.5);
}
