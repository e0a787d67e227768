/* Turns the records of one region into spans of the open window, and knows each thread's task. */
#pragma once

#include "collect/markers/device.h"
#include "collect/markers/pauses.h"
#include "collect/markers/reader.h"
#include "collect/markers/task_stack.h"
#include "collect/markers/thread_ids.h"
#include "collect/window.h"

/* Groups of spans in one window, before they are merged. */
#define MAX_FEED_GROUPS 20000

struct marker_thread {
	uint32_t tid; /* 0 when unknown */
	char name[COMM_BYTES];
	struct task_stack tasks;
	uint64_t window; /* in whose batch it has `id` */
	uint32_t id;
};

/* Ranges or frames. */
struct open_ranges {
	struct map by_key;
	const char *track;
};

struct marker_feed {
	struct marker_reader reader;
	struct window *window;   /* whichever is open */
	struct markers *markers; /* may be NULL */
	struct owner *owner;
	struct thread_ids ids;
	uint64_t id_base, last_id; /* of spans */
	bool obeys_pause;

	ARRAY(struct marker_thread) threads; /* by stream */
	struct map streams;                  /* plus one, by tid */
	size_t task_room;
	struct open_ranges ranges, frames;
	struct marker_devices devices;
	int64_t read_to;      /* all streams */
	int64_t paused_since; /* 0 while it is not */
	bool was_paused;      /* in this window */
	bool may_have_missed_pause;
	struct pauses pauses;
	uint16_t first_domain;
	uint64_t dropped_noted, refused;

	struct map task_owners; /* by name */
	struct map groups;      /* of the batch `groups_window`, plus one */
	uint64_t groups_window;
	size_t groups_added;
};

/* What the spans of a group have in common. The numbers are names of the feed, or 0. */
struct marker_span_key {
	uint16_t domain, name, task, device;
	bool estimated;
};

/* `serial` tells the run's feeds apart. `feed` must not move. */
void marker_feed_init(struct marker_feed *feed, struct marker_region *region, struct window *window,
                      pid_t pid, uint32_t serial);
/* Whom its spans are charged to. It needs one before it is read. */
void marker_feed_set_owner(struct marker_feed *feed, struct owner *owner);

/* Between these two a window must be open. The second cuts short all that has not ended. */
void marker_feed_begin(struct marker_feed *feed, int64_t since, bool from_start);
void marker_feed_end(struct marker_feed *feed, int64_t time);

void marker_feed_read(struct marker_feed *feed, int64_t until);
/* Reads up to `time`, and yields the name of the thread's innermost task then, or 0. */
uint16_t marker_feed_task_at(struct marker_feed *feed, uint32_t tid, int64_t time);
/* The feed's owner with the label `task`. It is borrowed. */
struct owner *marker_feed_owner_in(struct marker_feed *feed, uint16_t task);

/* The text of a name as a batch is to hold it, or `otherwise` if it has none. */
const char *marker_feed_text(struct marker_feed *feed, uint16_t name, const char *otherwise);
/* `span->start` is monotonic. `thread` may be NULL. */
void marker_feed_add_span(struct marker_feed *feed, struct marker_span_key key,
                          struct marker_thread *thread, struct span *span);
/* The span id of a call that the process gave this id; 0 for 0. */
uint64_t marker_feed_call_id(const struct marker_feed *feed, uint64_t id);

/* For those who ask for that domain's spans. */
void marker_feed_note(struct marker_feed *feed, uint16_t domain, const char *code,
                      const char *message, uint64_t lost);
/* Says that tasks are missing, also to those who ask for samples. */
void marker_feed_note_loss(struct marker_feed *feed, const char *code, const char *message,
                           uint64_t lost);
/* Adds the notes that are due, and returns how many markers were lost since the last call. */
uint64_t marker_feed_take_stock(struct marker_feed *feed);
void marker_feed_release(struct marker_feed *feed);
