/* Opens a list of events on a scope, and reads the kernel's counters. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "collect/events/list.h"

enum count_split {
	SPLIT_NONE,
	SPLIT_CPU,
	SPLIT_PMU,
	SPLIT_PROCESS,
	SPLIT_THREAD,
};

enum count_scope {
	COUNT_JOB,       /* `pid`, from its exec, and what it starts */
	COUNT_PROCESS,   /* `pid`, its descendants, and what they start */
	COUNT_NAMESPACE, /* every process in /proc, and what they start */
	COUNT_CGROUP,
	COUNT_MACHINE,
};

struct count_target {
	enum count_scope scope;
	pid_t pid;
	int cgroup_fd;
	enum count_split split;
};

/* As the kernel gives it. `running` is less than `enabled` while it waited for a counter. */
struct counter_value {
	uint64_t count, enabled, running;
};

/* A task, or with a `tid` of -1 a CPU. */
struct count_place {
	pid_t pid, tid;
	int cpu;
	char comm[16];
};

struct open_counter {
	int fd, cpu;
	uint32_t event, part, place; /* positions */
	unsigned group;
	bool leads;
	struct counter_value last, step, total; /* `step` is since the reading before */
};

/* How counting went for an event of the list. */
struct event_state {
	cpu_set_t cpus; /* where it counts */
	bool is_open;
	bool counts_idle;  /* it is on whole CPUs */
	bool lacks_cpus;   /* it follows tasks, which may also run elsewhere */
	bool is_user_only; /* since we may not count in the kernel */
	bool ran_backwards;
	bool lost_counter; /* a pinned event, to another */
};

/* Set `root`, fill `list`, and zero the rest. */
struct counting {
	const char *root;
	struct event_list list;
	struct count_target target;
	cpu_set_t online;
	struct event_state *states;
	ARRAY(struct count_place) places;
	ARRAY(struct open_counter) counters; /* those of one place and event lie together */
};

/* Opens them stopped. An event that the kernel refuses is no error: it gets a reason. */
int counting_open(struct counting *counting, struct count_target target, struct error *err);
/* A job starts its own counters when it calls exec. */
void counting_start(struct counting *counting);
/* Starts or stops them all, at once. */
void counting_switch(struct counting *counting, bool on);
void counting_read(struct counting *counting);
void counting_release(struct counting *counting);

/* Whether it counts a package or a device, whatever the scope is. */
static inline bool event_is_shared(const struct event *event)
{
	return event->parts.count && event->parts.items[0].is_shared;
}
