/* Finds the CPython interpreter in a process, and tells the kernel where it keeps its state. */
#pragma once

#include "bpf/python_abi.h"
#include "collect/space.h"

struct process;
struct processes;

struct interpreter {
	struct image *image; /* NULL if the process has none that we can read */
	struct python_process entry;
	int64_t told_at; /* monotonic */
};

/* Call these when a process gains a mapping, and when all its mappings are new to us. */
void interpreter_look_in(struct processes *processes, struct process *process, pid_t tid,
                         const struct mapping *mapping);
void interpreter_search(struct processes *processes, struct process *process, pid_t tid);
/* Call it when indexes have arrived. */
void interpreters_search_all(struct processes *processes);

void interpreter_inherit(struct processes *processes, struct process *child,
                         const struct process *parent);
/* For a sample that came without Python frames: the kernel's map may have evicted the process. */
void interpreter_remind(struct processes *processes, struct process *process, int64_t now);
void interpreter_forget(struct processes *processes, struct process *process);
