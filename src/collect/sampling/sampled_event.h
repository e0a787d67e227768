/* One of perf's events, opened so that it can run a sampling program. */
#pragma once

#include <stdint.h>

#include "collect/events/event.h"

enum event_trigger {
	TRIGGER_PERIOD,     /* a counter or a clock: the kernel keeps it to the frequency */
	TRIGGER_EVERY_HIT,  /* a software event: the program thins it */
	TRIGGER_TRACEPOINT, /* likewise, and one descriptor serves all CPUs */
};

struct event_tap {
	int fd, link;
	uint64_t enabled, running; /* as last read */
};

/* A zeroed one is closed. */
struct sampled_event {
	struct event event;
	enum event_trigger trigger;
	ARRAY(struct event_tap) taps;
};

/* Nothing is sampled yet. The error names the event. Close it either way. */
int sampled_event_open(struct sampled_event *sampled, const char *name, unsigned frequency,
                       struct error *err);
void sampled_event_close(struct sampled_event *sampled);

int sampled_event_start(struct sampled_event *sampled, int program, unsigned stream,
                        struct error *err);
void sampled_event_stop(struct sampled_event *sampled);

/* The share of the time since the last call in which it had a counter of the CPU's. */
double sampled_event_running_share(struct sampled_event *sampled);
