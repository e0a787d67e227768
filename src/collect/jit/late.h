/*
 * A recording's windows that wait for names, such as those of a JVM that writes its map at exit.
 * They are sealed with placeholders and queued in a nameless file, so memory stays level however
 * long the job runs. Once the awaited processes have ended, a round takes each window out, renames
 * it, and hands it on or, if it waits for yet another process, queues it again.
 */
#pragma once

#include "collect/jit/jit.h"

/* A zeroed one is empty. */
struct late_windows {
	FILE *file;
	int64_t head, tail; /* of the queue, in the file */
	int64_t round_ends; /* the tail as it was when the round began; 0 between rounds */
};

/* Takes `*batch` if it has to wait. Where it cannot be kept, it gets the names that there are. */
void late_windows_offer(struct late_windows *late, struct jits *jits, struct batch **batch);

/*
 * Takes one window out, if one is due. Returns 0 if none is, a negative errno, or 1; `*ret` is then
 * the window, or NULL if it has to wait on.
 */
int late_windows_take(struct late_windows *late, struct jits *jits, struct batch **ret,
                      struct error *err);
void late_windows_release(struct late_windows *late);
