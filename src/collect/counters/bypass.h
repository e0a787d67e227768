/* Notes the processes whose GPU work no tracepoint shows, so that a query never gives a bare 0. */
#pragma once

#include "collect/counters/holders.h"
#include "collect/processes.h"
#include "collect/window.h"

/* A zeroed one is empty. */
struct bypass_users {
	struct map by_pid;
};

/* The enum bypass that a mapped file is a sign of, or 0. */
unsigned bypass_of_library(const char *path);

void bypass_add(struct bypass_users *users, const struct processes *processes, pid_t pid,
                unsigned bypasses, int64_t time);
/* The process has become another program. */
void bypass_end(struct bypass_users *users, pid_t pid);

/* Adds a note for each to a window that ends at `time`, and forgets those that have gone. */
void bypass_note(struct bypass_users *users, const struct processes *processes,
                 struct window *window, int64_t time);
void bypass_release(struct bypass_users *users);
