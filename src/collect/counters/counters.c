#include "collect/counters/counters.h"

#include "base/text.h"

/* Round times take fewer bytes to store. */
#define TIME_GRAIN_NS (10 * NS_PER_MS)

static void find_old_users(struct gpu_counters *counters, const struct processes *processes,
                           int64_t now)
{
	MAP_FOREACH(entry, &processes->by_pid) {
		const struct process *process = entry->pointer;
		unsigned bypasses = 0;

		if (!process->space)
			continue;
		ARRAY_FOREACH(mapping, process->space->mappings)
			bypasses |= mapping->image ? bypass_of_library(mapping->image->path) : 0;
		if (bypasses)
			bypass_add(&counters->users, processes, process->pid, bypasses, now);
	}
}

void gpu_counters_tick(struct gpu_counters *counters, const struct processes *processes,
                       int64_t now)
{
	if (!TAKE(counters->knows_old_processes, true))
		find_old_users(counters, processes, now);
	if (counters->worker || now < counters->next_find)
		return;
	counters->next_find = now + GPU_FIND_INTERVAL_NS;
	if (meter_has_work(""))
		counters->worker = worker_start(processes->scope);
}

void gpu_counters_handle(struct gpu_counters *counters, const struct processes *processes,
                         const struct process_event *event)
{
	unsigned bypasses;

	if (event->kind == EVENT_EXEC)
		bypass_end(&counters->users, event->pid);
	if (event->kind != EVENT_MAP || !map_get(&processes->by_pid, event->pid))
		return;
	bypasses = bypass_of_library(event->file.path);
	if (bypasses)
		bypass_add(&counters->users, processes, event->pid, bypasses, event->time);
	if (counters->worker &&
	    (bypasses || text_starts_with(text_basename(event->file.path), "libdrm")))
		worker_expect(counters->worker, event->pid);
}

static void add_point(struct window *window, struct labels common,
                      const struct gpu_reading *reading)
{
	const struct metric_info *metric = &metrics[reading->metric];
	int64_t time = (reading->time + window->clock_offset) / TIME_GRAIN_NS * TIME_GRAIN_NS;
	AUTO(buffer_release) struct buffer labels = {0};
	struct counter_key key = {.scale = metric->scale};
	struct batch *batch = window->batch;

	labels_set_all(&labels, common);
	reading_set_labels(reading, &labels);
	batch->failed |= labels.failed;
	key.name = batch_string(batch, metric->name);
	key.unit = batch_string(batch, metric->unit);
	key.labels = batch_labels(batch, labels_in(&labels));
	/* A slow round may have begun in the window before. */
	batch_add_point(batch, batch_counter(batch, &key), MAX(time, batch->start), reading->value);
}

void gpu_counters_flush(struct gpu_counters *counters, const struct processes *processes,
                        struct window *window, int64_t time)
{
	AUTO(harvest_release) struct meter_harvest harvest = {0};

	if (counters->worker)
		worker_take(counters->worker, time, &harvest);
	ARRAY_FOREACH(reading, harvest.readings.all)
		add_point(window, labels_in(&processes->owners.common), reading);
	ARRAY_FOREACH(sighting, harvest.sightings)
		bypass_add(&counters->users, processes, sighting->pid, sighting->bypasses,
		           sighting->time);
	bypass_note(&counters->users, processes, window, time);
}

void gpu_counters_status(const struct gpu_counters *counters, struct source_status *ret)
{
	*ret = (struct source_status){.detail = NO_GPU_TEXT};
	if (counters->worker)
		worker_status(counters->worker, ret);
	else if (!counters->next_find)
		text_copy(ret->detail, sizeof(ret->detail), "starting");
	text_copy(ret->name, sizeof(ret->name), "gpu-counters");
}

void gpu_counters_forget_users(struct gpu_counters *counters)
{
	bypass_release(&counters->users);
	counters->knows_old_processes = false;
}

void gpu_counters_release(struct gpu_counters *counters)
{
	if (counters->worker)
		worker_stop(TAKE_PTR(counters->worker));
	gpu_counters_forget_users(counters);
	counters->next_find = 0;
}
