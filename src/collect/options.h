/* What to collect, and what a collector says about itself. */
#pragma once

#include <sys/types.h>

#include "profile/batch.h"

enum unwind_mode {
	UNWIND_AUTO, /* in the kernel, and from a copy of the stack while tables are missing */
	UNWIND_COPY, /* always from a copy */
	UNWIND_FP,   /* frame pointers alone */
};

struct collect_options {
	enum batch_origin origin;
	unsigned frequency;
	int64_t window;
	enum unwind_mode unwind;
	bool without_cpu;
	bool debuginfod;    /* ask the servers in $DEBUGINFOD_URLS for debug files */
	bool jvm_maps;      /* ask running JVMs for their perf maps */
	unsigned gpu_types; /* of enum gpu_type; traced once a driver is there */
	/* The scope, with descendants. With neither, every process in our PID namespace. */
	pid_t pid;
	const char *cgroup;
	bool from_exec;       /* `pid` is our own child, and counts only once it calls exec */
	struct buffer labels; /* a label set, put on every series */
};

#define COLLECT_MAX_SOURCES 8

struct source_status {
	char name[16];
	bool active;
	char detail[239]; /* how it works, or why it does not */
};

/* Totals since the start. Plain data: it crosses from the collector to the server as it is. */
struct collect_status {
	uint64_t samples, whole, lost;
	/* Of the samples with a user stack, in processes older than a second. */
	uint64_t settled, settled_in_kernel;
	uint64_t cpu_ns, memory_bytes, bpf_bytes; /* the collector's own cost */
	uint32_t source_count;
	struct source_status sources[COLLECT_MAX_SOURCES];
};
