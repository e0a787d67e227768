/* The resident memory of the processes in scope, as counters by program and by cgroup. */
#pragma once

#include "collect/processes.h"
#include "collect/window.h"

/* A zeroed one is due. */
struct resident_meter {
	int64_t due; /* monotonic */
	unsigned rounds;
};

/* Adds a reading of each counter to a window that ends at `time`, unless the last is too recent. */
void resident_measure(struct resident_meter *meter, struct processes *processes,
                      struct window *window, int64_t time);
