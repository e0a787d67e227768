/* Why an event cannot be had: the kernel only gives an errno, so this looks at the machine. */
#pragma once

#include "collect/events/pmus.h"

/* A stable word, such as "virtual-machine"; NULL for CAUSE_NONE. */
const char *event_cause_name(enum event_cause cause);

/* Sets the event's cause and the message, and yields the code that event.h promises. */
#define event_fail(event, why, err, ...)                                                           \
	((event)->cause = (why),                                                                   \
	 error_set(err, (event)->cause == CAUSE_PERMISSIONS ? -EPERM : -ENOENT, __VA_ARGS__))

/* For an event of the CPU, on a machine where no PMU of the CPU shows. */
int explain_no_counters(struct event *event, const char *root, struct error *err);
int explain_no_pmu(struct event *event, const char *root, const char *pmu, struct error *err);
/* `number` is the errno of perf_event_open. */
int explain_refusal(struct event *event, const char *root, const struct event_part *part,
                    struct event_target target, int number, struct error *err);
