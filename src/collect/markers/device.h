/* Work that a runtime reports from a device, joined with the call that enqueued it. */
#pragma once

#include "base/map.h"
#include "markers/abi.h"

struct marker_feed;
struct marker_thread;

/* Of one feed. A zeroed one is empty. */
struct marker_devices {
	struct map calls, older_calls; /* their tasks, by id */
};

/* The fields of these records beyond their heads are as the process wrote them: check each. */
void marker_devices_take_stack(struct marker_feed *feed, struct marker_thread *thread,
                               const struct marker_stack_record *stack, size_t depth);
/* For a call that has an id. `task` is the name of its thread's innermost, or 0. */
void marker_devices_take_call(struct marker_feed *feed, struct marker_thread *thread,
                              const struct marker_call_record *call, uint16_t task);
void marker_devices_take_span(struct marker_feed *feed, const struct marker_device_record *record);

void marker_devices_release(struct marker_devices *devices);
