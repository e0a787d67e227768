/* Turns an event's name into what perf_event_open takes, and says why one cannot be had. */
#pragma once

#include <linux/perf_event.h>
#include <sched.h>
#include <stdbool.h>

#include "base/array.h"
#include "base/error.h"

#define EVENT_NAME_SIZE 256
#define PMU_NAME_SIZE 64

enum event_cause {
	CAUSE_NONE,
	CAUSE_VIRTUAL_MACHINE,
	CAUSE_PERMISSIONS,
	CAUSE_NO_DRIVER,
	CAUSE_THIS_CPU,
	CAUSE_KERNEL,
	CAUSE_SCOPE, /* the event counts a whole machine, and a process was asked for */
	CAUSE_RESOURCES,
	CAUSE_GROUP, /* it does not fit beside the others of its group */
};

/* An event on one PMU. A CPU with unlike cores has a PMU for each kind, and so a part for each. */
struct event_part {
	struct perf_event_attr attr; /* size, type, configs, exclude_* and precise_ip are set */
	char pmu[PMU_NAME_SIZE];
	cpu_set_t cpus; /* the online CPUs to open it on */
	bool is_core;   /* of the CPU's own counters */
	bool is_shared; /* of a package or a device: it cannot tell tasks apart, nor sample */
};

struct event {
	char name[EVENT_NAME_SIZE]; /* as typed, or what its name= term says */
	char base[EVENT_NAME_SIZE]; /* the same without modifiers */
	char generic[32];           /* perf's first name for it, if it is one of the common ones */
	char unit[32];              /* "" for a count, "nanoseconds" for the clocks, "Joules" */
	double scale;               /* a count times this is in `unit` */
	bool has_levels;            /* modifiers chose among user, kernel and hypervisor */
	enum event_cause cause;     /* of the last failure */
	ARRAY(struct event_part) parts;
};

/*
 * Takes one name in any form of docs/events.md, but no list or group. `root` is what stands before
 * /sys and /proc: "" but in tests. Returns -EINVAL for a name that is wrong, with the near ones,
 * and -ENOENT or -EPERM, with the cause, for one that cannot be had here. Release `ret` either way.
 */
int event_resolve(struct event *ret, const char *root, const char *name, struct error *err);
void event_release(struct event *event);

/* The same for many names, with sysfs read once. */
struct pmus;
int event_resolve_among(struct event *ret, const struct pmus *pmus, const char *name,
                        struct error *err);

bool event_modifiers_valid(const char *text);

/* As perf_event_open takes them; -1 is any task, any CPU, no group. */
struct event_target {
	int pid, cpu, group_fd;
	unsigned long flags; /* PERF_FLAG_FD_CLOEXEC is always added */
};

/*
 * Opens a part, to whose `attr` the caller may have added its own fields, and returns the
 * descriptor. On failure `err` has the cause and the cure, without the event's name, and the code
 * is -ESRCH if the task has gone, -ENODEV if the CPU is offline, -EPERM, or else -ENOENT.
 */
int event_open(struct event *event, const char *root, struct event_part *part,
               struct event_target target, struct error *err);
