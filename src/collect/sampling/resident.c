#include "collect/sampling/resident.h"

#include <inttypes.h>

#include "base/io.h"

#define MAX_PROGRAMS 64
#define MAX_CGROUPS 32
#define OTHERS "[other]"
#define MIN_INTERVAL_NS (900 * NS_PER_MS)
/* Rounds take at most one part in this many of a CPU, however many processes there are. */
#define COST_RATIO 500
/* Nothing reports that a sleeping process was renamed or moved to another cgroup. */
#define ROUNDS_PER_IDENTITY 8

struct usage {
	uint32_t labels; /* an id of `usages.sets` */
	int64_t resident, anonymous;
};

struct usages {
	struct interner sets;
	ARRAY(struct usage) all; /* by label set, until they are sorted */
	bool failed;
};

static void usages_release(struct usages *usages)
{
	interner_release(&usages->sets);
	ARRAY_FREE(usages->all);
}

static void add_usage(struct usages *usages, const struct buffer *labels, struct usage usage)
{
	uint32_t id = interner_add(&usages->sets, labels->data, labels->size);

	if (id > usages->all.count)
		(void)ARRAY_PUSH(usages->all, (struct usage){.labels = id});
	usages->failed |= !id || id > usages->all.count || labels->failed;
	if (usages->failed)
		return;
	usages->all.items[id - 1].resident += usage.resident;
	usages->all.items[id - 1].anonymous += usage.anonymous;
}

/* False for a kernel thread, and for a process that has ended. */
static bool read_usage(pid_t pid, struct buffer *text, struct usage *ret)
{
	int64_t resident, backed;

	if (io_read_file(text, KIB, "/proc/%d/statm", pid) < 0 ||
	    sscanf(buffer_text(text), "%*d %" SCNd64 " %" SCNd64, &resident, &backed) != 2)
		return false;
	*ret = (struct usage){.resident = resident * getpagesize(),
	                      .anonymous = (resident - backed) * getpagesize()};
	return resident > 0;
}

static void add_process(const struct process *process, struct usage usage, struct usages *programs,
                        struct usages *cgroups)
{
	AUTO(buffer_release) struct buffer labels = {0};

	labels_set_all(&labels, labels_in(&process->owner->labels));
	labels_set(&labels, "exe", NULL);
	add_usage(programs, &labels, usage);
	labels_set(&labels, "comm", NULL);
	if (*labels_get(labels_in(&labels), "cgroup"))
		add_usage(cgroups, &labels, usage);
}

static int largest_first(const void *a, const void *b)
{
	return COMPARE(((const struct usage *)b)->resident, ((const struct usage *)a)->resident);
}

/* The others are summed into one, so that the counters still add up. */
static void keep_largest(struct usages *usages, size_t limit, struct labels common, const char *key)
{
	AUTO(buffer_release) struct buffer labels = {0};
	struct usage *rest;

	if (usages->all.count <= limit)
		return;
	ARRAY_SORT(usages->all, largest_first);
	rest = &usages->all.items[limit];
	for (; usages->all.count > limit + 1; usages->all.count--) {
		rest->resident += ARRAY_LAST(usages->all).resident;
		rest->anonymous += ARRAY_LAST(usages->all).anonymous;
	}
	labels_set_all(&labels, common);
	labels_set(&labels, key, OTHERS);
	rest->labels = interner_add(&usages->sets, labels.data, labels.size);
	usages->failed |= !rest->labels || labels.failed;
}

static void add_point(struct batch *batch, const char *name, uint32_t labels, int64_t time,
                      int64_t bytes)
{
	struct counter_key key = {.labels = labels};

	key.name = batch_string(batch, name);
	key.unit = batch_string(batch, "bytes");
	batch_add_point(batch, batch_counter(batch, &key), time, bytes);
}

static void put_usages(const struct usages *usages, const char *resident_name,
                       const char *anonymous_name, struct batch *batch, int64_t time)
{
	batch->failed |= usages->failed;
	for (size_t i = 0; i < usages->all.count && !batch->failed; i++) {
		const struct usage *usage = &usages->all.items[i];
		uint32_t labels = batch_labels(
			batch, (struct labels){interner_text(&usages->sets, usage->labels),
		                               interner_size(&usages->sets, usage->labels)});

		add_point(batch, resident_name, labels, time, usage->resident);
		add_point(batch, anonymous_name, labels, time, usage->anonymous);
	}
}

void resident_measure(struct resident_meter *meter, struct processes *processes,
                      struct window *window, int64_t time)
{
	AUTO(usages_release) struct usages programs = {0}, cgroups = {0};
	AUTO(buffer_release) struct buffer text = {0};
	struct labels common = labels_in(&processes->owners.common);
	int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID), now = monotonic_now();
	int64_t at = MAX(time + window->clock_offset - NS_PER_MS, window->batch->start);

	/* After a stall, what is read now says nothing of the windows that ended long ago. */
	if (time < meter->due ||
	    now - time > MAX(time + window->clock_offset - window->batch->start, MIN_INTERVAL_NS))
		return;
	meter->rounds++;
	MAP_FOREACH(entry, &processes->by_pid) {
		struct process *process = entry->pointer;
		struct usage usage;

		if (process->is_launcher || !read_usage(process->pid, &text, &usage) ||
		    !scope_contains(processes->scope, process->pid))
			continue;
		if ((meter->rounds + process->pid) % ROUNDS_PER_IDENTITY == 0)
			owner_drop(TAKE_PTR(process->owner));
		if (processes_owner_of(processes, process->pid))
			add_process(process, usage, &programs, &cgroups);
	}
	keep_largest(&programs, MAX_PROGRAMS, common, "comm");
	keep_largest(&cgroups, MAX_CGROUPS, common, "cgroup");
	put_usages(&programs, "memory-resident", "memory-anonymous", window->batch, at);
	put_usages(&cgroups, "cgroup-memory-resident", "cgroup-memory-anonymous", window->batch,
	           at);
	meter->due = time + MAX(MIN_INTERVAL_NS,
	                        (clock_read(CLOCK_THREAD_CPUTIME_ID) - began) * COST_RATIO);
}
