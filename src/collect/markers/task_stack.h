/*
 * The open tasks of one thread. Those of several APIs may interleave, so a task's self time is the
 * time for which it was the innermost: for tasks that nest, its own less its children's.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

#define MAX_TASK_DEPTH 256
#define MAX_TASK_ROOM 131072

struct open_task {
	int64_t start, self;
	uint64_t id, parent; /* of spans; a task gets an id only when a child needs it */
	uint16_t domain, stack, name;
};

struct task_stack {
	ARRAY(struct open_task) open; /* outermost first */
	int64_t changed_at;
	uint64_t too_deep; /* pushes that were refused, and whose pops are yet to come */
};

static inline struct open_task *task_stack_top(const struct task_stack *tasks)
{
	return tasks->open.count ? &ARRAY_LAST(tasks->open) : NULL;
}

/*
 * Times must not run backwards. `*room` is how many tasks all stacks of the process have memory
 * for. Returns false if there is no room.
 */
bool task_stack_push(struct task_stack *tasks, const struct open_task *task, size_t *room);

/* Ends the innermost task of that domain and stack. Returns false if there is none. */
bool task_stack_pop(struct task_stack *tasks, uint16_t domain, uint16_t stack, int64_t time,
                    struct open_task *ret);
