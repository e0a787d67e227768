#include "collect/python/interpreter.h"

#include <bpf/bpf.h>

#include "base/text.h"
#include "collect/processes.h"
#include "collect/python/layouts.h"
#include "symbols/python_index.h"

static void tell_kernel(struct processes *processes, struct process *process)
{
	process->python.told_at = monotonic_now();
	(void)bpf_map_update_elem(processes->images->tables->pythons_fd, &process->pid,
	                          &process->python.entry, BPF_ANY);
}

static void adopt(struct processes *processes, struct process *process,
                  const struct mapping *mapping)
{
	const struct index *index = &mapping->image->content->index;
	const struct index_python *python = index_python(index);
	const struct python_layout *layout = python ? python_layout(python->minor) : NULL;
	struct python_process *entry = &process->python.entry;
	uint64_t size = mapping->end - mapping->start, address;

	/* Of several mappings of the file, the one with the eval loop counts. */
	if (!layout || python->support != PYTHON_SUPPORTED ||
	    python->eval[0].start - mapping->offset >= size ||
	    !index_address_of(index, mapping->offset, size, &address))
		return;
	image_hold(mapping->image);
	image_drop(process->python.image);
	process->python.image = mapping->image;
	*entry = (struct python_process){.runtime = python->runtime - address + mapping->start,
	                                 .code_start = mapping->start,
	                                 .code_size = size,
	                                 .layout = *layout};
	entry->layout.main_interpreter = python->main_interpreter ?: layout->main_interpreter;
	entry->layout.first_thread = python->first_thread ?: layout->first_thread;
	tell_kernel(processes, process);
}

void interpreter_look_in(struct processes *processes, struct process *process, pid_t tid,
                         const struct mapping *mapping)
{
	const struct image *image = mapping ? mapping->image : NULL;

	/* Under any other name it is found too, but only once a sample has had it indexed. */
	if (image && image->state == IMAGE_READY)
		adopt(processes, process, mapping);
	else if (image && (text_starts_with(image->name, "python") ||
	                   text_starts_with(image->name, "libpython")))
		processes_need_image(processes, tid, mapping);
}

void interpreter_search(struct processes *processes, struct process *process, pid_t tid)
{
	if (process->space)
		ARRAY_FOREACH(mapping, process->space->mappings)
			interpreter_look_in(processes, process, tid, mapping);
}

void interpreters_search_all(struct processes *processes)
{
	if (!TAKE(processes->images->has_new_python, false))
		return;
	MAP_FOREACH(entry, &processes->by_pid) {
		struct process *process = entry->pointer;

		if (!process->python.image)
			interpreter_search(processes, process, process->pid);
	}
}

void interpreter_inherit(struct processes *processes, struct process *child,
                         const struct process *parent)
{
	child->python = parent->python;
	if (image_hold(child->python.image))
		tell_kernel(processes, child);
}

void interpreter_remind(struct processes *processes, struct process *process, int64_t now)
{
	if (process->python.image && now - process->python.told_at > NS_PER_SECOND)
		tell_kernel(processes, process);
}

void interpreter_forget(struct processes *processes, struct process *process)
{
	if (!process->python.image)
		return;
	(void)bpf_map_delete_elem(processes->images->tables->pythons_fd, &process->pid);
	image_drop(TAKE_PTR(process->python.image));
}
