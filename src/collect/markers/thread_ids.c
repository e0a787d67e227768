#include "collect/markers/thread_ids.h"

#include "base/io.h"
#include "collect/scope.h"

#define MAX_KNOWN_THREADS 16384

/* The last number of the line is that in the innermost namespace. */
static uint32_t read_inner_id(pid_t pid, pid_t tid)
{
	AUTO(buffer_release) struct buffer status = {0};
	char *line;

	if (io_read_file(&status, MIB, "/proc/%d/task/%d/status", pid, tid) < 0 ||
	    !(line = strstr(status.data, "\nNSpid:\t")))
		return 0;
	line[1 + strcspn(line + 1, "\n")] = '\0';
	return strtoul(strrchr(line, '\t'), NULL, 10);
}

static bool learn_thread(pid_t tid, void *context)
{
	struct thread_ids *ids = context;

	if (!ids->reads_left)
		return true;
	if (map_get(&ids->known, tid))
		return false;
	ids->reads_left--;
	return map_put(&ids->outer_by_inner, read_inner_id(ids->pid, tid), tid) < 0 ||
	       map_put(&ids->known, tid, 1) < 0;
}

uint32_t thread_ids_translate(struct thread_ids *ids, uint32_t inner)
{
	char folder[32];
	uint32_t outer;

	if (ids->pid == ids->inner_pid)
		return inner;
	if (inner == (uint32_t)ids->inner_pid)
		return ids->pid;
	if (!ids->reads_left)
		return 0;
	ids->reads_left--;
	outer = map_get(&ids->outer_by_inner, inner);
	if (outer && read_inner_id(ids->pid, (pid_t)outer) == inner)
		return outer;
	/* Numbers have been used again, or most of those that we know are of ended threads. */
	if (outer || ids->known.count > MAX_KNOWN_THREADS)
		thread_ids_release(ids);
	(void)snprintf(folder, sizeof(folder), "/proc/%d/task", ids->pid);
	(void)proc_visit_ids(folder, learn_thread, ids);
	return map_get(&ids->outer_by_inner, inner);
}

void thread_ids_release(struct thread_ids *ids)
{
	map_release(&ids->outer_by_inner);
	map_release(&ids->known);
}
