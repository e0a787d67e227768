/* What a feed puts into the window: spans, labels and notes. */
#include "collect/markers/feed.h"
#include "collect/markers/markers.h"

#define NO_DOMAIN "task"
#define NO_NAME "[no name]"
#define NAME_BITS 13
#define MAX_CACHED_THREAD (1u << (64 - 3 * NAME_BITS))

_Static_assert(MARKERS_MAX_NAMES <= 1 << NAME_BITS, "a group's key holds three names");

const char *marker_feed_text(struct marker_feed *feed, uint16_t name, const char *otherwise)
{
	const char *text = marker_reader_name(&feed->reader, name);

	if (feed->markers)
		text = code_labels_stand_in(&feed->markers->code_labels, feed->markers->processes,
		                            feed->ids.pid, text);
	return *text ? text : otherwise;
}

void marker_feed_set_owner(struct marker_feed *feed, struct owner *owner)
{
	if (owner == feed->owner)
		return;
	MAP_FOREACH(entry, &feed->task_owners)
		owner_drop(entry->pointer);
	map_release(&feed->task_owners);
	map_release(&feed->groups);
	owner_drop(feed->owner);
	feed->owner = owner ? owner_hold(owner) : NULL;
}

struct owner *marker_feed_owner_in(struct marker_feed *feed, uint16_t task)
{
	struct owner *owner = task ? map_get_pointer(&feed->task_owners, task) : feed->owner;

	if (owner)
		return owner;
	owner = owner_with_label(feed->owner, "task", marker_feed_text(feed, task, NO_NAME));
	if (owner && map_put_pointer(&feed->task_owners, task, owner) == 0)
		return owner;
	owner_drop(owner);
	return feed->owner;
}

static uint32_t thread_in_batch(struct marker_feed *feed, struct marker_thread *thread)
{
	struct batch *batch = feed->window->batch;

	if (!thread)
		return batch_thread(batch, feed->ids.pid, 0, "");
	if (thread->window != batch->sequence) {
		thread->window = batch->sequence;
		thread->id = batch_thread(batch, feed->ids.pid, thread->tid, thread->name);
	}
	return thread->id;
}

static uint32_t add_group(struct marker_feed *feed, struct marker_span_key key, uint32_t thread)
{
	AUTO(buffer_release) struct buffer labels = {0};
	struct batch *batch = feed->window->batch;
	struct span_key group = {.thread = thread, .estimated = key.estimated};

	feed->first_domain = feed->first_domain ?: key.domain;
	labels_set_all(&labels, labels_in(&marker_feed_owner_in(feed, key.task)->labels));
	if (key.device)
		labels_set(&labels, "gpu", marker_feed_text(feed, key.device, NULL));
	group.domain = batch_string(batch, marker_feed_text(feed, key.domain, NO_DOMAIN));
	group.name = batch_string(batch, key.name == MARKERS_OTHER
	                                         ? MARKERS_OTHER_NAME
	                                         : marker_feed_text(feed, key.name, NO_NAME));
	group.labels = batch_labels(batch, labels_in(&labels));
	return batch_span_group(batch, &group);
}

/* A process with very many names and threads gives up its threads first, and then its names. */
static uint32_t find_group(struct marker_feed *feed, struct marker_span_key key,
                           struct marker_thread *thread)
{
	uint64_t thread_id, id;
	uint32_t group;

	if (feed->groups_window != feed->window->batch->sequence) {
		feed->groups_window = feed->window->batch->sequence;
		feed->groups_added = 0;
		map_release(&feed->groups);
	}
	if (feed->groups_added >= 2 * MAX_FEED_GROUPS)
		key = (struct marker_span_key){feed->first_domain, MARKERS_OTHER,
		                               .estimated = key.estimated};
	thread_id = thread_in_batch(feed, feed->groups_added < MAX_FEED_GROUPS ? thread : NULL);
	id = ((thread_id << NAME_BITS | key.domain) << NAME_BITS | key.name) << NAME_BITS |
	     key.task;
	if (key.device || key.estimated || thread_id >= MAX_CACHED_THREAD ||
	    !(group = map_get(&feed->groups, id))) {
		size_t before = feed->window->batch->span_groups.count;

		group = add_group(feed, key, thread_id) + 1;
		feed->groups_added += feed->window->batch->span_groups.count - before;
		if (!key.device && !key.estimated && thread_id < MAX_CACHED_THREAD)
			(void)map_put(&feed->groups, id, group);
	}
	return group - 1;
}

void marker_feed_add_span(struct marker_feed *feed, struct marker_span_key key,
                          struct marker_thread *thread, struct span *span)
{
	if (feed->paused_since && span->start >= feed->paused_since)
		return;
	span->start += feed->window->clock_offset;
	batch_add_span(feed->window->batch, find_group(feed, key, thread), span);
}

void marker_feed_note(struct marker_feed *feed, uint16_t domain, const char *code,
                      const char *message, uint64_t lost)
{
	window_add_note(feed->window, marker_feed_text(feed, domain, NO_DOMAIN),
	                labels_in(&feed->owner->labels), code, message, lost);
}

static void note_for_all(struct marker_feed *feed, const char *code, const char *message)
{
	window_add_note(feed->window, "", labels_in(&feed->owner->labels), code, message, 0);
}

void marker_feed_note_loss(struct marker_feed *feed, const char *code, const char *message,
                           uint64_t lost)
{
	marker_feed_note(feed, feed->first_domain, code, message, lost);
	note_for_all(feed, code, message);
}

uint64_t marker_feed_take_stock(struct marker_feed *feed)
{
	struct marker_header *header = &feed->reader.region->header;
	uint64_t all = MARKERS_LOAD(header->dropped), refused = TAKE(feed->refused, 0);
	uint64_t dropped = (uint32_t)(all - TAKE(feed->dropped_noted, all));

	if (dropped)
		marker_feed_note_loss(
			feed, "markers-dropped",
			"markers were lost because they came faster than they could be "
			"read, so tasks are missing: mark larger pieces of work",
			dropped);
	if (refused)
		marker_feed_note_loss(
			feed, "markers-unbalanced",
			"tasks are missing because over 256 were open on a thread, about "
			"100,000 in a process, or over 65,536 ranges: end each that you begin",
			refused);
	if (feed->groups_window == feed->window->batch->sequence &&
	    (MARKERS_LOAD(header->has_folded_names) || feed->groups_added >= MAX_FEED_GROUPS))
		marker_feed_note(
			feed, feed->first_domain, "markers-folded",
			"a program has too many task names or threads, so some are merged: "
			"keep numbers and ids out of the names",
			0);
	if (TAKE(feed->was_paused, feed->paused_since != 0))
		note_for_all(feed, "program-paused",
		             "a program paused its own recording, and that time is left out");
	return dropped + refused;
}
