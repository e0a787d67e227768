/*
 * What the library and the collector agree on. A process that has used a marker has one region, a
 * sealed memfd, in which each thread writes records to a chain of blocks. The two sides may be of
 * different releases: within a version nothing moves, records only grow at their ends, and a reader
 * passes over the kinds that it does not know.
 *
 * The library keeps no descriptor. It maps a page beyond the region's end as executable, the
 * beacon, of which the kernel tells every profiler; the collector opens the region through that.
 * The one that holds flock() on it is its reader.
 */
#pragma once

#include <stdint.h>

#define MARKERS_VERSION 1
#define MARKERS_MAGIC UINT64_C(0x73726b72616d7766) /* "fwmarkrs" */
#define MARKERS_MEMFD "flamewell-markers"
/*
 * "UID:NAME" of a recording's abstract socket. A process may be gone before its beacon is seen, so
 * the library first sends the memfd there, and writes without waiting to be asked.
 */
#define MARKERS_SOCKET_VARIABLE "FLAMEWELL_MARKERS_SOCKET"
#define MARKERS_UNASKED UINT32_MAX /* `listening`, until that recording takes over */

#define MARKERS_MAX_STREAMS 4096
#define MARKERS_MAX_NAMES 5120
#define MARKERS_NAME_BYTES 1024 /* with its NUL */
#define MARKERS_BLOCKS 8192
#define MARKERS_BLOCK_BYTES 8192
/* The name that stands for all those that found no room. */
#define MARKERS_OTHER 1
#define MARKERS_OTHER_NAME "[other]"

/* A collector that is killed cannot say that it has stopped listening. */
#define MARKERS_LEASE_NS INT64_C(30000000000)
#define MARKERS_WANTED_NS INT64_C(3000000000)

enum marker_kind {
	MARKER_THREAD = 1, /* what follows in the stream is of this thread, with no task open */
	MARKER_THREAD_END,
	MARKER_GAP, /* records are missing from here to the next MARKER_THREAD */
	MARKER_PUSH,
	MARKER_POP,
	MARKER_INSTANT,
	MARKER_RANGE_START,
	MARKER_RANGE_STOP,
	MARKER_FRAME_BEGIN,
	MARKER_FRAME_END,
	MARKER_PAUSE,
	MARKER_RESUME,
	MARKER_CALL,
	MARKER_DEVICE_SPAN,
};

struct marker_record {
	uint8_t kind;
	uint8_t words; /* its whole size, in units of 8 bytes */
	uint16_t domain, name, stack;
	int64_t time; /* when it was written, by the process's CLOCK_MONOTONIC */
};

struct marker_thread_record {
	struct marker_record head;
	uint64_t tid; /* in the process's own PID namespace */
	char name[16];
};

/* Of ranges and frames. */
struct marker_key_record {
	struct marker_record head;
	uint64_t key;
};

struct marker_call_record {
	struct marker_record head;
	int64_t start, bytes;
	uint64_t id;
};

struct marker_device_record {
	struct marker_record head;
	int64_t start, end, wait, bytes;
	uint64_t cause;
	uint16_t track, device;
	uint32_t flags;
};

/* Blocks are numbered from 1. `used` is final once `next` is set; the reader then frees it. */
struct marker_block {
	uint32_t used, next;
	uint64_t words[MARKERS_BLOCK_BYTES / 8 - 1];
};

/* When its thread ends, the next new thread goes on with it. */
struct marker_stream {
	uint32_t is_taken, first_block, last_block; /* the library's */
	uint32_t read_block;                        /* the reader's; 0 until it leaves the first */
};

struct marker_header {
	uint64_t magic;
	uint32_t version;
	uint32_t pid;          /* in its own PID namespace */
	int64_t clock_offset;  /* of its time namespace; the times below are without it */
	uint32_t listening;    /* 0 for nobody; else it differs each time that a reader begins */
	uint32_t readings;     /* how many have begun */
	int64_t listens_until; /* after this the library clears `listening` */
	int64_t wanted_until;  /* by a recording, to which a daemon gives way */
	int64_t changed_at;    /* after the latest MARKER_THREAD, MARKER_PAUSE or MARKER_RESUME */
	uint32_t stream_count;
	uint8_t is_paused, began_paused, has_folded_names, padding;
	uint64_t dropped; /* records */
	uint64_t unused[23];
};

struct marker_region {
	struct marker_header header;
	uint64_t blocks_taken[MARKERS_BLOCKS / 64];
	struct marker_stream streams[MARKERS_MAX_STREAMS];
	uint32_t name_at[MARKERS_MAX_NAMES]; /* in `texts`; 0 until a record needs the name */
	char texts[(MARKERS_MAX_NAMES + 1) * MARKERS_NAME_BYTES];
	char padding[42752];
	struct marker_block blocks[MARKERS_BLOCKS];
};

_Static_assert(sizeof(struct marker_region) % 65536 == 0,
               "blocks and the beacon lie on any page size");

#define MARKERS_LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define MARKERS_STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)
#define MARKERS_SWAP_IF(field, expected, value)                                                    \
	__atomic_compare_exchange_n(&(field), expected, value, 0, __ATOMIC_ACQ_REL,                \
	                            __ATOMIC_ACQUIRE)
