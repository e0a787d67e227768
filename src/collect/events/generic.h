/* The events that perf names alike on every CPU: software, hardware and cache events. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct generic_event {
	char name[32];
	const char *other_name; /* or NULL */
	uint32_t type;
	uint64_t config;
	const char *description;
};

/* Returns false past the last. */
bool generic_event_at(size_t index, struct generic_event *ret);
bool generic_event_find(const char *name, struct generic_event *ret);

/* What sysfs calls it on an Arm CPU, or NULL. */
const char *generic_event_on_arm(const struct generic_event *generic);
