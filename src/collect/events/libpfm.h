/* The names of the CPU makers' manuals, from libpfm, which is loaded at the first call. */
#pragma once

#include "collect/events/event.h"

bool libpfm_is_there(void);

/*
 * Returns 0; -ENOENT if no CPU has the name; -ENODEV if only other CPUs do; or -EINVAL if what
 * follows the name is wrong. `err` is set for the last two.
 */
int libpfm_encode(const char *name, struct perf_event_attr *ret, struct error *err);

/* Calls `visit` for each event of this machine's CPU, and for each EVENT:MASK. */
void libpfm_visit(void (*visit)(const char *name, const char *description, void *context),
                  void *context);
