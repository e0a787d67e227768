/* The kernel's tracepoints, named SUBSYSTEM:EVENT. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

struct tracepoints {
	struct buffer folder;
	int mount; /* our own, or 0 */
};

/* Where tracefs is not mounted, root gets a mount that no one else sees. -EPERM, or -ENOENT. */
int tracepoints_open(struct tracepoints *ret, const char *root, struct error *err);
void tracepoints_close(struct tracepoints *tracepoints);

bool tracepoints_find(const struct tracepoints *tracepoints, const char *name, uint64_t *ret_id);

/* Appends the names that match a pattern such as "sched:*", each with a NUL. */
void tracepoints_match(const struct tracepoints *tracepoints, const char *pattern,
                       struct buffer *names);

#define NAMES_FOREACH(name, names)                                                                 \
	for (const char *(name) = (names).data; (name) && (name) < (names).data + (names).size;    \
	     (name) += strlen(name) + 1)
