/*
 * Uprobes, as events of tracefs. One event holds any number of probes, so that they come and go
 * together. Opened on a task, it puts breakpoints in that process alone, and the kernel hands it
 * down to each child before the child runs. Links of uprobe_multi do not follow a fork.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"

struct tracefs {
	bool is_open;
	int root, definitions;
	uint32_t run, events_made;
	/* Before Linux 6.12 a parent and its child may swap their events, and so lose probes. */
	bool swaps_events;
};

/* It mounts one that nobody else sees if there is none. Only that needs CAP_SYS_ADMIN. */
int tracefs_open(struct tracefs *tracefs, struct error *err);
void tracefs_close(struct tracefs *tracefs);

struct uprobe_place {
	int file;
	uint64_t offset;
};

struct uprobe_handle {
	pid_t pid;
	int fd;
};

struct uprobe_event {
	char name[48]; /* empty until it is defined */
	uint64_t id, cookie;
	int program, link;
	ARRAY(struct uprobe_handle) handles; /* the first holds the program */
};

/* Set `program` and `cookie` first. The files may be closed afterwards. */
int uprobe_event_define(struct uprobe_event *event, struct tracefs *tracefs,
                        const struct uprobe_place *places, size_t count, struct error *err);

/* For thread `tid` of process `pid`, or with both -1 for all. A task that is gone is no error. */
int uprobe_event_open(struct uprobe_event *event, struct tracefs *tracefs, pid_t pid, pid_t tid,
                      bool with_descendants, struct error *err);
/* Closes the handles of processes that are gone, unless they reach descendants. */
void uprobe_event_sweep(struct uprobe_event *event);
/* Takes out the breakpoints. It waits for the kernel, some tens of milliseconds. */
void uprobe_event_remove(struct uprobe_event *event, const struct tracefs *tracefs);
