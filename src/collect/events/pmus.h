/* The performance monitoring units that the kernel has drivers for, as sysfs shows them. */
#pragma once

#include <stdint.h>

#include "collect/events/event.h"

struct pmu {
	char name[PMU_NAME_SIZE];
	char *folder;
	uint32_t type;
	cpu_set_t cpus;
	bool is_core, is_shared;
};

struct pmus {
	const char *root;
	cpu_set_t online;
	size_t core_count;
	ARRAY(struct pmu) all;
};

int pmus_read(struct pmus *ret, const char *root, struct error *err);
void pmus_release(struct pmus *pmus);

cpu_set_t cpus_online(const char *root);

/* Adds a part on a PMU. With NULL, it is on every CPU and named after its type. */
int event_add_part(struct event *event, const struct pmus *pmus, const struct pmu *pmu,
                   struct perf_event_attr attr, struct error *err);
