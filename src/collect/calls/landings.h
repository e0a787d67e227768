/*
 * Probes at return addresses, for calls that leave their function by a jump through a pointer.
 * They are learned from the calls themselves. A process can forge a return address, so each probe
 * is set only in the process that gave it.
 */
#pragma once

#include "collect/calls/uprobes.h"
#include "collect/processes.h"

struct landing {
	pid_t pid;
	struct uprobe_place place; /* owns the descriptor */
};

struct landing_set {
	pid_t pid; /* 0 once it is of no more use */
	struct uprobe_event event;
};

struct landings {
	struct map known; /* the pid, by the hash of it and the address */
	ARRAY(struct landing) wanted;
	ARRAY(struct landing_set) sets;
	int64_t next_at, pause;
};

void landings_want(struct landings *landings, const struct processes *processes, pid_t pid,
                   pid_t tid, uint64_t address);
/* Sets the wanted probes, if it is time to. */
void landings_set(struct landings *landings, struct tracefs *tracefs, int program, int64_t now);
/* For a process that has ended or called exec. */
void landings_forget(struct landings *landings, pid_t pid);
void landings_sweep(struct landings *landings, const struct tracefs *tracefs);
void landings_release(struct landings *landings, const struct tracefs *tracefs);
