/* CPU and memory use, of the machine and of each process, from /proc. */
#pragma once

#include "base/map.h"
#include "collect/counters/reading.h"

struct cpu_use {
	int number; /* -1 for all together */
	uint64_t busy_ticks, all_ticks;
	double percent;
	int64_t hertz; /* 0 when unknown */
};

struct process_use {
	pid_t pid;
	char comm[PROCESS_NAME_SIZE];
	uint64_t started, ticks;
	double percent; /* of one CPU */
	int64_t resident;
	/* Its busiest engine and the sum of its regions; negative when unknown. */
	double gpu_percent;
	char engine[PART_NAME_SIZE];
	int64_t gpu_memory;
};

/* A zeroed one is empty. */
struct system_use {
	int64_t time;               /* monotonic */
	ARRAY(struct cpu_use) cpus; /* all together first, then those that are online */
	int64_t memory_used, memory_total, swap_used, swap_total;
	ARRAY(struct process_use) processes;
};

/* Replaces `use` with the use since it was read. Returns 0 or a negative errno. */
int system_use_update(struct system_use *use);
void system_use_release(struct system_use *use);
