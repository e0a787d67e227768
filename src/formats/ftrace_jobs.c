/*
 * Before Linux 6.17 the scheduler's events name a job by its fence's address, which is soon reused,
 * and by its entity and number, which its last event lacks. amdgpu's events have that number too,
 * and the true fence. A job that only the scheduler reports gets a fence made of entity and number.
 */
#include "formats/ftrace.h"

#define MADE_UP_CONTEXT (1ULL << 63)

static uint64_t pair_key(uint64_t a, uint64_t b)
{
	return a * 0x9e3779b97f4a7c15ULL + b;
}

static int by_time(const void *a, const void *b)
{
	const struct ftrace_event *x = a, *y = b;

	return COMPARE(x->time, y->time) ?: COMPARE(x->position, y->position);
}

/* All of these hold events. */
struct index {
	struct map submitted,
		scheduled; /* amdgpu's and the scheduler's latest, by ring and number */
	struct map twins;  /* amdgpu's, by entity and number */
	struct map by_address;
	struct map devices; /* by context */
};

static void index_release(struct index *index)
{
	map_release(&index->submitted);
	map_release(&index->scheduled);
	map_release(&index->twins);
	map_release(&index->by_address);
	map_release(&index->devices);
}

/* amdgpu reports a submission before the scheduler does, and a run after it. */
static int find_twin(struct index *index, struct ftrace_event *event)
{
	uint64_t key = pair_key(event->engine, event->job);
	struct ftrace_event *amdgpu = event, *scheduler = event;

	if (event->source == FROM_OLD_SCHEDULER) {
		amdgpu = map_get_pointer(&index->submitted, key);
		map_remove(&index->submitted, key);
		if (map_put_pointer(&index->scheduled, key, event) < 0)
			return -ENOMEM;
	} else if (event->step == GPU_QUEUED) {
		return map_put_pointer(&index->submitted, key, event);
	} else {
		scheduler = map_get_pointer(&index->scheduled, key);
	}
	if (!amdgpu || !scheduler)
		return 0;
	key = pair_key(scheduler->context, scheduler->job);
	return map_get(&index->twins, key) ? 0 : map_put_pointer(&index->twins, key, amdgpu);
}

/* A fence's own word for its device is its address, which is better than i915's card number. */
static int find_device(struct index *index, struct ftrace_event *event)
{
	if (event->source != FROM_FENCE && map_get(&index->devices, event->context))
		return 0;
	return map_put_pointer(&index->devices, event->context, event);
}

static int give_fence(struct index *index, struct ftrace_event *event)
{
	const struct ftrace_event *named;

	if (event->step == GPU_DONE) {
		named = map_get_pointer(&index->by_address, event->address);
		map_remove(&index->by_address, event->address);
	} else {
		named = map_get_pointer(&index->twins, pair_key(event->context, event->job));
		if (map_put_pointer(&index->by_address, event->address, event) < 0)
			return -ENOMEM;
	}
	event->context = named ? named->context : event->context | MADE_UP_CONTEXT;
	event->seqno = named ? named->seqno : event->job;
	return 0;
}

int ftrace_identify_jobs(struct ftrace *trace)
{
	AUTO(index_release) struct index index = {0};

	ARRAY_SORT(trace->events, by_time);
	ARRAY_FOREACH(event, trace->events)
		if (event->kind == FTRACE_JOB &&
		    ((event->job && find_twin(&index, event) < 0) ||
		     (event->device && find_device(&index, event) < 0)))
			return -ENOMEM;
	ARRAY_FOREACH(event, trace->events) {
		const struct ftrace_event *named;

		if (event->kind != FTRACE_JOB)
			continue;
		if (event->source == FROM_OLD_SCHEDULER && give_fence(&index, event) < 0)
			return -ENOMEM;
		named = map_get_pointer(&index.devices, event->context);
		event->device = named ? named->device : 0;
	}
	return 0;
}
