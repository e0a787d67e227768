#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/*
 * Opens `attr` on every CPU that is online, for all tasks, and gives each descriptor to `take`,
 * which owns it from then on.
 */
int perf_events_open(struct perf_event_attr *attr,
                     int (*take)(int fd, void *context, struct error *err), void *context,
                     struct error *err);
