/* Writes records to the calling thread's stream. One that finds no room is counted and dropped. */
#include "markers/markers.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "markers/names.h"
#include "markers/region.h"

#define WORDS_OF(type) (sizeof(type) / 8)
/* A block keeps room for the record that tells of a gap. */
#define BLOCK_ROOM (WORDS_OF(((struct marker_block *)0)->words) - WORDS_OF(struct marker_record))

struct writer {
	struct marker_region *region;
	struct marker_stream *stream;
	struct marker_block *block;
	uint32_t generation;
	uint32_t reading;      /* the `listening` under which the thread is announced, or 0 */
	volatile bool is_busy; /* a signal handler may have interrupted a record */
};

static __thread struct writer own_writer;
static pthread_key_t thread_end_key;
static bool has_thread_end_key;

int64_t marker_now(void)
{
	struct timespec now = {0};

	(void)clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

uint64_t marker_new_id(void)
{
	static uint64_t last;

	return __atomic_add_fetch(&last, 1, __ATOMIC_RELAXED);
}

bool markers_listening(void)
{
	return region_may_be_heard() && region_if_heard();
}

static inline void put(struct marker_block *block, struct marker_record *record, size_t words)
{
	record->words = (uint8_t)words;
	record->time = marker_now();
	memcpy(block->words + block->used, record, words * 8);
	MARKERS_STORE(block->used, block->used + words);
}

static bool next_block(struct writer *writer)
{
	uint32_t number = region_take_block(writer->region);
	struct marker_block *block;

	if (!number) {
		if (writer->reading && writer->block)
			put(writer->block, &(struct marker_record){.kind = MARKER_GAP},
			    WORDS_OF(struct marker_record));
		writer->reading = 0;
		return false;
	}
	block = &writer->region->blocks[number - 1];
	block->used = block->next = 0;
	writer->stream->last_block = number;
	if (writer->block)
		MARKERS_STORE(writer->block->next, number);
	else
		MARKERS_STORE(writer->stream->first_block, number);
	writer->block = block;
	return true;
}

static inline bool append(struct writer *writer, struct marker_record *record, size_t words)
{
	if ((!writer->block || writer->block->used + words > BLOCK_ROOM) && !next_block(writer))
		return false;
	put(writer->block, record, words);
	return true;
}

static void note_change(struct marker_header *header)
{
	int64_t now = marker_now() - header->clock_offset, old = MARKERS_LOAD(header->changed_at);

	while (old < now && !MARKERS_SWAP_IF(header->changed_at, &old, now))
		;
}

static bool take_stream(struct writer *writer)
{
	struct marker_region *region = writer->region;

	for (uint32_t at = 0; at < MARKERS_MAX_STREAMS; at++) {
		struct marker_stream *stream = &region->streams[at];
		uint32_t is_taken = MARKERS_LOAD(stream->is_taken), count;

		if (is_taken || !MARKERS_SWAP_IF(stream->is_taken, &is_taken, 1))
			continue;
		count = MARKERS_LOAD(region->header.stream_count);
		while (count <= at && !MARKERS_SWAP_IF(region->header.stream_count, &count, at + 1))
			;
		writer->stream = stream;
		writer->block = stream->last_block ? &region->blocks[stream->last_block - 1] : NULL;
		if (has_thread_end_key)
			(void)pthread_setspecific(thread_end_key, writer);
		return true;
	}
	return false;
}

static __attribute__((noinline)) bool announce(struct writer *writer, struct marker_region *region)
{
	struct marker_thread_record record = {.head.kind = MARKER_THREAD};
	uint32_t reading = MARKERS_LOAD(region->header.listening);
	int saved_errno = errno;
	bool has_room;

	if (writer->generation != region_state->generation)
		*writer = (struct writer){
			.region = region, .generation = region_state->generation, .is_busy = true};
	has_room = reading && (writer->stream || take_stream(writer)) &&
	           ((writer->block && writer->block->used + WORDS_OF(record) <= BLOCK_ROOM) ||
	            next_block(writer));
	if (has_room) {
		record.tid = syscall(SYS_gettid);
		(void)prctl(PR_GET_NAME, record.name);
		put(writer->block, &record.head, WORDS_OF(record));
		writer->reading = reading;
		note_change(&region->header);
	}
	errno = saved_errno;
	return has_room;
}

static inline __attribute__((always_inline)) void
write_record(struct marker_region *region, struct marker_record *record, size_t words)
{
	struct writer *writer = &own_writer;
	bool is_written = false;

	/* Or the compiler would look the thread's variable up again after each call. */
	__asm__("" : "+r"(writer));
	if (!writer->is_busy) {
		writer->is_busy = true;
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		is_written = ((writer->generation == region_state->generation && writer->reading &&
		               writer->reading == MARKERS_LOAD(region->header.listening)) ||
		              announce(writer, region)) &&
		             append(writer, record, words);
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		writer->is_busy = false;
	}
	if (!is_written)
		(void)__atomic_fetch_add(&region->header.dropped, 1, __ATOMIC_RELAXED);
}

static void end_thread(void *context)
{
	struct writer *writer = context;

	if (!writer->stream || writer->generation != region_state->generation)
		return;
	writer->is_busy = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (writer->reading)
		(void)append(writer, &(struct marker_record){.kind = MARKER_THREAD_END},
		             WORDS_OF(struct marker_record));
	MARKERS_STORE(writer->stream->is_taken, 0);
	*writer = (struct writer){.is_busy = true};
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	writer->is_busy = false;
}

__attribute__((constructor)) static void watch_threads(void)
{
	has_thread_end_key = pthread_key_create(&thread_end_key, end_thread) == 0;
}

static inline struct marker_record head_of(struct marker_region *region, enum marker_kind kind,
                                           marker_name domain, marker_name name)
{
	return (struct marker_record){.kind = kind,
	                              .domain = names_share(region, domain),
	                              .name = names_share(region, name)};
}

/* Not inlined, so that a marker which nobody hears saves no registers. */
static __attribute__((noinline)) void write_plain(enum marker_kind kind, marker_name domain,
                                                  uint32_t stack, marker_name name)
{
	struct marker_region *region = region_if_heard();
	struct marker_record record;

	if (!region)
		return;
	record = head_of(region, kind, domain, name);
	record.stack = (uint16_t)(stack ^ stack >> 16);
	write_record(region, &record, WORDS_OF(record));
}

static inline void send_plain(enum marker_kind kind, marker_name domain, uint32_t stack,
                              marker_name name)
{
	if (region_may_be_heard())
		write_plain(kind, domain, stack, name);
}

void marker_push(marker_name domain, uint32_t stack, marker_name name)
{
	send_plain(MARKER_PUSH, domain, stack, name);
}

void marker_pop(marker_name domain, uint32_t stack)
{
	send_plain(MARKER_POP, domain, stack, 0);
}

void marker_instant(marker_name domain, marker_name name)
{
	send_plain(MARKER_INSTANT, domain, 0, name);
}

static void send_key(enum marker_kind kind, marker_name domain, uint64_t key, marker_name name)
{
	struct marker_region *region = region_if_heard();
	struct marker_key_record record;

	if (!region)
		return;
	record = (struct marker_key_record){head_of(region, kind, domain, name), key};
	write_record(region, &record.head, WORDS_OF(record));
}

void marker_range_start(marker_name domain, uint64_t key, marker_name name)
{
	send_key(MARKER_RANGE_START, domain, key, name);
}

void marker_range_stop(marker_name domain, uint64_t key)
{
	send_key(MARKER_RANGE_STOP, domain, key, 0);
}

void marker_frame_begin(marker_name domain, uint64_t key, marker_name name)
{
	send_key(MARKER_FRAME_BEGIN, domain, key, name);
}

void marker_frame_end(marker_name domain, uint64_t key)
{
	send_key(MARKER_FRAME_END, domain, key, 0);
}

/* The header has it too, for a reader that comes later. */
static void set_paused(bool is_paused)
{
	struct marker_region *region = region_get();

	MARKERS_STORE(region_is_paused, is_paused);
	if (!region)
		return;
	MARKERS_STORE(region->header.is_paused, is_paused);
	if (!region_if_heard())
		return;
	write_plain(is_paused ? MARKER_PAUSE : MARKER_RESUME, 0, 0, 0);
	note_change(&region->header);
}

void marker_pause(void)
{
	set_paused(true);
}

void marker_resume(void)
{
	set_paused(false);
}

void marker_call(const struct marker_call *call)
{
	struct marker_region *region = region_if_heard();
	struct marker_call_record record;

	if (!region)
		return;
	record = (struct marker_call_record){head_of(region, MARKER_CALL, call->domain, call->name),
	                                     call->start, call->bytes, call->id};
	write_record(region, &record.head, WORDS_OF(record));
}

void marker_device_span(const struct marker_device_span *span)
{
	struct marker_region *region = region_if_heard();
	struct marker_device_record record;

	if (!region)
		return;
	record = (struct marker_device_record){
		.head = head_of(region, MARKER_DEVICE_SPAN, span->domain, span->name),
		.start = span->start,
		.end = span->end,
		.wait = span->wait,
		.bytes = span->bytes,
		.cause = span->cause,
		.track = names_share(region, span->track),
		.device = names_share(region, span->device),
		.flags = span->flags,
	};
	write_record(region, &record.head, WORDS_OF(record));
}
