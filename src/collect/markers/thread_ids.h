/* A process in a container knows its threads by other numbers than samples give them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/map.h"

struct thread_ids {
	pid_t pid, inner_pid; /* as we know it, and as it knows itself */
	struct map outer_by_inner, known;
	size_t reads_left; /* of files in /proc; the caller tops it up */
};

/* 0 for a thread that is gone. */
uint32_t thread_ids_translate(struct thread_ids *ids, uint32_t inner);
void thread_ids_release(struct thread_ids *ids);
