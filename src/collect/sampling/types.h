/* The `event:NAME` and `memory` words of --types. Plain data, so that options can be copied. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "bpf/sampling_abi.h"

#define EVENT_TYPE_PREFIX "event:"
#define EVENT_TYPE_SIZE 264

struct sampled_types {
	bool memory;
	unsigned event_count;
	char events[MAX_SAMPLED_EVENTS][EVENT_TYPE_SIZE]; /* each with its prefix */
};

static inline bool sampled_types_any(const struct sampled_types *types)
{
	return types->memory || types->event_count;
}

/* The length of a list's first word. The commas between a PMU's slashes belong to the word. */
size_t types_word_length(const char *list);

/* Returns 1 if it took the word, and 0 if that names another kind of type. */
int sampled_types_add(struct sampled_types *types, const char *word, size_t length,
                      struct error *err);
