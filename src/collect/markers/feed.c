#include "collect/markers/feed.h"

#include "base/hash.h"

#define MAX_OPEN_RANGES 65536
/* A span's id is its feed's serial number, then a bit for calls, then a number. */
#define ID_BITS 39
#define ID_MASK ((1ULL << ID_BITS) - 1)

struct open_range {
	int64_t start;
	uint32_t stream, tid;
	uint16_t domain, name;
};

uint64_t marker_feed_call_id(const struct marker_feed *feed, uint64_t id)
{
	return id ? feed->id_base | 1ULL << ID_BITS | (id & ID_MASK) : 0;
}

static uint64_t innermost_id(struct marker_feed *feed, const struct marker_thread *thread)
{
	struct open_task *task = task_stack_top(&thread->tasks);

	if (task && !task->id)
		task->id = feed->id_base | (++feed->last_id & ID_MASK);
	return task ? task->id : 0;
}

static uint16_t innermost_name(const struct marker_thread *thread)
{
	const struct open_task *task = task_stack_top(&thread->tasks);

	return task ? task->name : 0;
}

static void push(struct marker_feed *feed, struct marker_thread *thread,
                 const struct marker_record *record)
{
	struct open_task task = {.start = record->time,
	                         .parent = innermost_id(feed, thread),
	                         .domain = record->domain,
	                         .stack = record->stack,
	                         .name = record->name};

	feed->refused += !task_stack_push(&thread->tasks, &task, &feed->task_room);
}

static void note_cut(struct marker_feed *feed, uint16_t domain, int64_t start)
{
	if (!feed->paused_since || start < feed->paused_since)
		marker_feed_note(
			feed, domain, "task-unended",
			"tasks whose end was not seen count up to where their thread, their "
			"process or the collection ended, and are marked as estimated",
			0);
}

static void pop(struct marker_feed *feed, struct marker_thread *thread,
                const struct marker_record *record, bool is_cut)
{
	struct open_task task;

	if (!task_stack_pop(&thread->tasks, record->domain, record->stack, record->time, &task))
		return;
	marker_feed_add_span(feed,
	                     (struct marker_span_key){task.domain, task.name, task.name, 0, is_cut},
	                     thread,
	                     &(struct span){.start = task.start,
	                                    .duration = record->time - task.start,
	                                    .self = task.self,
	                                    .id = task.id,
	                                    .parent = task.parent,
	                                    .stack = NO_TRACE});
	if (is_cut)
		note_cut(feed, task.domain, task.start);
}

static void cut_tasks(struct marker_feed *feed, struct marker_thread *thread, int64_t time)
{
	thread->tasks.too_deep = 0;
	for (const struct open_task *task; (task = task_stack_top(&thread->tasks));)
		pop(feed, thread,
		    &(struct marker_record){.domain = task->domain,
		                            .stack = task->stack,
		                            .time = MAX(time, thread->tasks.changed_at)},
		    true);
}

static void end_thread(struct marker_feed *feed, uint32_t stream, int64_t time)
{
	struct marker_thread *thread = &feed->threads.items[stream];

	cut_tasks(feed, thread, time);
	if (map_get(&feed->streams, thread->tid) == stream + 1)
		map_remove(&feed->streams, thread->tid);
}

static void begin_thread(struct marker_feed *feed, uint32_t stream,
                         const struct marker_thread_record *record)
{
	struct marker_thread *thread = &feed->threads.items[stream];

	end_thread(feed, stream, record->head.time);
	thread->tid = thread_ids_translate(&feed->ids, record->tid & INT32_MAX);
	thread->window = 0;
	memcpy(thread->name, record->name, sizeof(thread->name) - 1);
	if (thread->tid)
		(void)map_put(&feed->streams, thread->tid, stream + 1);
}

/* It counts to the thread that began it, while that lives. */
static void finish_range(struct marker_feed *feed, const struct open_ranges *ranges,
                         struct open_range *range, int64_t time, bool is_cut)
{
	struct marker_thread *thread = &feed->threads.items[range->stream];
	int64_t duration = MAX(time - range->start, 0);

	marker_feed_add_span(
		feed, (struct marker_span_key){range->domain, range->name, .estimated = is_cut},
		thread->tid == range->tid ? thread : NULL,
		&(struct span){.start = range->start,
	                       .duration = duration,
	                       .self = duration,
	                       .stack = NO_TRACE,
	                       .track = batch_string(feed->window->batch, ranges->track)});
	if (is_cut)
		note_cut(feed, range->domain, range->start);
	free(range);
}

static uint64_t key_of(const struct marker_key_record *record)
{
	return hash_bytes((uint64_t[]){record->head.domain, record->key}, 2 * sizeof(uint64_t));
}

static void stop_range(struct marker_feed *feed, struct open_ranges *ranges,
                       const struct marker_key_record *record)
{
	struct open_range *range = map_get_pointer(&ranges->by_key, key_of(record));

	if (!range)
		return;
	map_remove(&ranges->by_key, key_of(record));
	finish_range(feed, ranges, range, record->head.time, false);
}

static void start_range(struct marker_feed *feed, struct open_ranges *ranges, uint32_t stream,
                        const struct marker_key_record *record)
{
	struct open_range *range;

	stop_range(feed, ranges, record);
	range = ranges->by_key.count < MAX_OPEN_RANGES ? malloc(sizeof(*range)) : NULL;
	if (!range || map_put_pointer(&ranges->by_key, key_of(record), range) < 0) {
		free(range);
		feed->refused++;
		return;
	}
	*range = (struct open_range){record->head.time, stream, feed->threads.items[stream].tid,
	                             record->head.domain, record->head.name};
}

static void cut_ranges(struct marker_feed *feed, struct open_ranges *ranges, int64_t time)
{
	MAP_FOREACH(entry, &ranges->by_key)
		finish_range(feed, ranges, entry->pointer, time, true);
	map_release(&ranges->by_key);
}

/* An instant is a call of no length. */
static void add_call(struct marker_feed *feed, struct marker_thread *thread,
                     const struct marker_call_record *call)
{
	const struct marker_record *head = &call->head;
	int64_t start = head->kind == MARKER_CALL
	                        ? marker_reader_time(&feed->reader, call->start, head->time)
	                        : head->time;

	marker_feed_add_span(
		feed,
		(struct marker_span_key){head->domain, head->name, .task = innermost_name(thread)},
		thread,
		&(struct span){.start = start,
	                       .duration = head->time - start,
	                       .self = head->time - start,
	                       .bytes = MAX(call->bytes, 0),
	                       .id = marker_feed_call_id(feed, call->id),
	                       .parent = innermost_id(feed, thread),
	                       .stack = NO_TRACE});
	if (call->id)
		marker_devices_take_call(feed, thread, call, innermost_name(thread));
}

static void set_paused(struct marker_feed *feed, bool is_paused, int64_t time)
{
	feed->paused_since = is_paused && feed->obeys_pause ? feed->paused_since ?: time : 0;
	feed->was_paused |= feed->paused_since != 0;
	pauses_set(&feed->pauses, feed->paused_since != 0, time);
}

/* Any range's end may be among what is missing, and so may a pause or a resume. */
static void take_gap(struct marker_feed *feed, uint32_t stream, int64_t time)
{
	end_thread(feed, stream, time);
	cut_ranges(feed, &feed->ranges, time);
	cut_ranges(feed, &feed->frames, time);
	feed->may_have_missed_pause = true;
}

static void take_record(void *context, uint32_t stream, const union marker_any *record)
{
	const struct marker_record *head = &record->head;
	struct marker_feed *feed = context;
	struct marker_thread *thread;

	while (feed->threads.count <= stream)
		if (ARRAY_PUSH(feed->threads, (struct marker_thread){0}) < 0)
			return;
	thread = &feed->threads.items[stream];
	switch (head->kind) {
	case MARKER_PUSH:
		push(feed, thread, head);
		break;
	case MARKER_POP:
		pop(feed, thread, head, false);
		break;
	case MARKER_THREAD:
		begin_thread(feed, stream, &record->thread);
		break;
	case MARKER_THREAD_END:
		end_thread(feed, stream, head->time);
		break;
	case MARKER_GAP:
		take_gap(feed, stream, head->time);
		break;
	case MARKER_RANGE_START:
	case MARKER_FRAME_BEGIN:
		start_range(feed, head->kind == MARKER_RANGE_START ? &feed->ranges : &feed->frames,
		            stream, &record->key);
		break;
	case MARKER_RANGE_STOP:
	case MARKER_FRAME_END:
		stop_range(feed, head->kind == MARKER_RANGE_STOP ? &feed->ranges : &feed->frames,
		           &record->key);
		break;
	case MARKER_PAUSE:
	case MARKER_RESUME:
		set_paused(feed, head->kind == MARKER_PAUSE, head->time);
		break;
	case MARKER_INSTANT:
	case MARKER_CALL:
		add_call(feed, thread, &record->call);
		break;
	case MARKER_DEVICE_SPAN:
		marker_devices_take_span(feed, &record->device);
		break;
	default:
		break;
	}
}

void marker_feed_init(struct marker_feed *feed, struct marker_region *region, struct window *window,
                      pid_t pid, uint32_t serial)
{
	*feed = (struct marker_feed){
		.reader = {.region = region, .visit = take_record, .context = feed},
		.window = window,
		.ids = {.pid = pid, .inner_pid = (pid_t)MARKERS_LOAD(region->header.pid)},
		.id_base = (uint64_t)serial << (ID_BITS + 1),
		.ranges.track = "ranges",
		.frames.track = "frames",
	};
}

void marker_feed_begin(struct marker_feed *feed, int64_t since, bool from_start)
{
	struct marker_header *header = &feed->reader.region->header;

	feed->reader.since = since;
	marker_reader_begin(&feed->reader, from_start);
	feed->read_to = feed->paused_since = 0;
	feed->dropped_noted = from_start ? 0 : MARKERS_LOAD(header->dropped);
	set_paused(feed,
	           from_start ? MARKERS_LOAD(header->began_paused)
	                      : MARKERS_LOAD(header->is_paused),
	           since);
}

void marker_feed_end(struct marker_feed *feed, int64_t time)
{
	for (uint32_t stream = 0; stream < feed->threads.count; stream++)
		end_thread(feed, stream, time);
	cut_ranges(feed, &feed->ranges, time);
	cut_ranges(feed, &feed->frames, time);
}

void marker_feed_read(struct marker_feed *feed, int64_t until)
{
	marker_reader_read(&feed->reader, until);
	feed->read_to = MAX(feed->read_to, until);
	if (TAKE(feed->may_have_missed_pause, false))
		set_paused(feed, MARKERS_LOAD(feed->reader.region->header.is_paused), until);
}

/* A sample must not cost a look at every thread, so mostly its own stream alone is read. */
uint16_t marker_feed_task_at(struct marker_feed *feed, uint32_t tid, int64_t time)
{
	uint32_t stream = map_get(&feed->streams, tid);
	const struct task_stack *tasks;

	if (MARKERS_LOAD(feed->reader.region->header.changed_at) >= feed->read_to ||
	    (stream && !marker_reader_read_stream(&feed->reader, stream - 1, time))) {
		marker_feed_read(feed, time);
		stream = map_get(&feed->streams, tid);
	}
	if (!stream)
		return 0;
	/* For a time that reading has passed, a task that began since then is not it. */
	tasks = &feed->threads.items[stream - 1].tasks;
	for (size_t at = tasks->open.count; at-- > 0;)
		if (tasks->open.items[at].start <= time)
			return tasks->open.items[at].name;
	return 0;
}

static void release_ranges(struct open_ranges *ranges)
{
	MAP_FOREACH(entry, &ranges->by_key)
		free(entry->pointer);
	map_release(&ranges->by_key);
}

void marker_feed_release(struct marker_feed *feed)
{
	marker_devices_release(&feed->devices);
	release_ranges(&feed->ranges);
	release_ranges(&feed->frames);
	ARRAY_FOREACH(thread, feed->threads)
		ARRAY_FREE(thread->tasks.open);
	ARRAY_FREE(feed->threads);
	ARRAY_FREE(feed->pauses.list);
	map_release(&feed->streams);
	marker_feed_set_owner(feed, NULL);
	thread_ids_release(&feed->ids);
	marker_reader_release(&feed->reader);
}
