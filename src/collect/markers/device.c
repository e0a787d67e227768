#include "collect/markers/device.h"

#include "collect/markers/feed.h"

#define MAX_CALLS 65536

void marker_devices_take_stack(struct marker_feed *feed, struct marker_thread *thread,
                               const struct marker_stack_record *stack, size_t depth)
{
	(void)feed, (void)thread, (void)stack, (void)depth;
}

void marker_devices_take_call(struct marker_feed *feed, struct marker_thread *thread,
                              const struct marker_call_record *call, uint16_t task)
{
	struct marker_devices *devices = &feed->devices;

	(void)thread;
	if (devices->calls.count >= MAX_CALLS) {
		map_release(&devices->older_calls);
		devices->older_calls = TAKE(devices->calls, (struct map){0});
	}
	if (task)
		(void)map_put(&devices->calls, call->id, task);
}

void marker_devices_take_span(struct marker_feed *feed, const struct marker_device_record *record)
{
	const struct marker_devices *devices = &feed->devices;
	int64_t end = marker_reader_time(&feed->reader, record->end, record->head.time);
	int64_t start = marker_reader_time(&feed->reader, record->start, end);
	struct marker_span_key key = {record->head.domain, record->head.name,
	                              .device = record->device};

	key.task = map_get(&devices->calls, record->cause)
	                   ?: map_get(&devices->older_calls, record->cause);
	marker_feed_add_span(
		feed, key, NULL,
		&(struct span){
			.start = start,
			.duration = end - start,
			.self = end - start,
			.wait = MAX(MIN(record->wait, start), 0),
			.bytes = MAX(record->bytes, 0),
			.cause = marker_feed_call_id(feed, record->cause),
			.stack = NO_TRACE,
			.track = batch_string(feed->window->batch,
	                                      marker_reader_name(&feed->reader, record->track))});
}

void marker_devices_release(struct marker_devices *devices)
{
	map_release(&devices->calls);
	map_release(&devices->older_calls);
}
