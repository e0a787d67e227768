/* Whom samples are charged to: a process's name and labels, shared by its stacks. */
#pragma once

#include "base/map.h"
#include "bpf/abi.h"
#include "profile/labels.h"

struct owner {
	size_t references;
	uint64_t cgroup;
	int64_t expires; /* monotonic; after it, more labels may be known */
	char comm[COMM_BYTES];
	struct buffer labels;
};

struct owners {
	struct buffer common; /* the host's labels and the user's */
	struct map by_cgroup; /* the labels that a cgroup implies */
};

/* Holds one reference. NULL when out of memory. `exe` may be NULL. */
struct owner *owner_new(struct owners *owners, const struct stack_record *record, const char *exe);
/* A copy with one more label. Likewise. */
struct owner *owner_with_label(const struct owner *owner, const char *key, const char *value);
struct owner *owner_hold(struct owner *owner);
void owner_drop(struct owner *owner);
void owners_release(struct owners *owners);
