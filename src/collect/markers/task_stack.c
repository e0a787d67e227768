#include "collect/markers/task_stack.h"

#include <string.h>

static void charge_innermost(struct task_stack *tasks, int64_t time)
{
	if (tasks->open.count)
		ARRAY_LAST(tasks->open).self += time - tasks->changed_at;
	tasks->changed_at = time;
}

bool task_stack_push(struct task_stack *tasks, const struct open_task *task, size_t *room)
{
	size_t capacity = tasks->open.capacity;

	charge_innermost(tasks, task->start);
	if (!tasks->too_deep && tasks->open.count < MAX_TASK_DEPTH &&
	    (tasks->open.count < capacity || *room < MAX_TASK_ROOM) &&
	    ARRAY_PUSH(tasks->open, *task) == 0) {
		*room += tasks->open.capacity - capacity;
		return true;
	}
	tasks->too_deep++;
	return false;
}

bool task_stack_pop(struct task_stack *tasks, uint16_t domain, uint16_t stack, int64_t time,
                    struct open_task *ret)
{
	if (tasks->too_deep) {
		tasks->too_deep--;
		return false;
	}
	for (size_t at = tasks->open.count; at-- > 0;) {
		struct open_task *task = &tasks->open.items[at];

		if (task->domain != domain || task->stack != stack)
			continue;
		charge_innermost(tasks, time);
		*ret = *task;
		if (at < --tasks->open.count)
			memmove(task, task + 1, (tasks->open.count - at) * sizeof(*task));
		return true;
	}
	return false;
}
