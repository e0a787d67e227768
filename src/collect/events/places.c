#include "collect/events/places.h"

#include "base/cleanup.h"
#include "base/map.h"
#include "collect/counters/sysfs.h"
#include "collect/scope.h"

#define STAT_FIELD_PARENT 2

struct search {
	struct counting *counting;
	struct map members;
	pid_t pid;
	bool found_more, failed;
};

static bool add_thread(pid_t tid, void *context)
{
	struct search *search = context;
	struct count_place place = {.pid = search->pid, .tid = tid, .cpu = -1};
	enum count_split split = search->counting->target.split;

	if (split == SPLIT_PROCESS || split == SPLIT_THREAD)
		(void)sysfs_text(place.comm, sizeof(place.comm), "/proc", "%d/comm",
		                 split == SPLIT_THREAD ? tid : search->pid);
	search->failed |= ARRAY_PUSH(search->counting->places, place) < 0;
	return search->failed;
}

static bool add_process(pid_t pid, void *context)
{
	struct search *search = context;
	char folder[32];

	search->pid = pid;
	search->found_more = true;
	search->failed |= map_put(&search->members, pid, true) < 0;
	(void)snprintf(folder, sizeof(folder), "/proc/%d/task", pid);
	return proc_visit_ids(folder, add_thread, search);
}

static bool add_if_child(pid_t pid, void *context)
{
	struct search *search = context;

	return !map_get(&search->members, pid) &&
	       map_get(&search->members, proc_stat_number(pid, STAT_FIELD_PARENT)) &&
	       add_process(pid, search);
}

/* All are listed before any is opened: one born in between would inherit, and count twice. */
int places_find(struct counting *counting, struct error *err)
{
	const struct count_target *target = &counting->target;
	struct search search = {.counting = counting};

	search.pid = target->pid;
	if (target->scope == COUNT_JOB)
		(void)add_thread(target->pid, &search);
	if (target->scope == COUNT_PROCESS)
		(void)add_process(target->pid, &search);
	/* Pids wrap, so a child may be listed before its parent. */
	while (target->scope == COUNT_PROCESS && TAKE(search.found_more, false) && !search.failed)
		(void)proc_visit_ids("/proc", add_if_child, &search);
	if (target->scope == COUNT_NAMESPACE)
		(void)proc_visit_ids("/proc", add_process, &search);
	map_release(&search.members);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &counting->online))
			search.failed |= ARRAY_PUSH(counting->places,
			                            (struct count_place){-1, -1, cpu, ""}) < 0;
	return search.failed ? error_nomem(err) : 0;
}
