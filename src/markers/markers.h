/*
 * What the hooks of each API call. Every function here may be called from any thread at any time,
 * also before main() and after exit() began. None waits for the collector or changes errno. When
 * nobody listens they return at once; a hook that has work of its own asks markers_listening().
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For the entry points that an API's loader looks up. All else is hidden. */
#define MARKERS_EXPORT __attribute__((visibility("default")))

/* Stays valid for the life of the process, and in its forks. 0 is no name. */
typedef uint32_t marker_name;

bool markers_listening(void);

/* Copies the text, whether or not anybody listens. Equal texts get equal names. NULL gives 0. */
marker_name marker_intern(const char *text);
marker_name marker_intern_bytes(const char *text, size_t size);
const char *marker_text(marker_name name);

/* CLOCK_MONOTONIC, in nanoseconds: the clock of all times here. */
int64_t marker_now(void);
/* Never 0, and unique in the process. */
uint64_t marker_new_id(void);

/*
 * `domain` is that of the spans: "itt", "nvtx" and so on. A thread has one stack of tasks for each
 * domain and `stack`, which is any number: an API's own domain, or 0. A pop with no push is
 * ignored.
 */
void marker_push(marker_name domain, uint32_t stack, marker_name name);
void marker_pop(marker_name domain, uint32_t stack);

/*
 * A range may end on another thread, and nests with nothing. `key` tells it from the domain's other
 * open ranges in the process: the program's own id, or marker_new_id().
 */
void marker_range_start(marker_name domain, uint64_t key, marker_name name);
void marker_range_stop(marker_name domain, uint64_t key);

/* Likewise, on the track "frames". Beginning a frame ends the open one of that domain and key. */
void marker_frame_begin(marker_name domain, uint64_t key, marker_name name);
void marker_frame_end(marker_name domain, uint64_t key);

/* A span of no length. */
void marker_instant(marker_name domain, marker_name name);

/* Leaves this process out of the profile, and takes it in again. These do not nest. */
void marker_pause(void);
void marker_resume(void);

/* A call into a runtime, on this thread, that ends now. It is a span, but no task. */
struct marker_call {
	marker_name domain, name;
	int64_t start; /* marker_now() on entry */
	int64_t bytes;
	uint64_t id; /* marker_new_id() if a device span will name it as its cause; else 0 */
};
void marker_call(const struct marker_call *call);

/* Work that a device has finished. Any thread may report it. */
struct marker_device_span {
	marker_name domain, name, track, device;
	int64_t start, end;
	int64_t wait; /* for how long before `start` it was queued */
	int64_t bytes;
	uint64_t cause; /* the id of the call that enqueued it, or 0 */
	uint32_t flags; /* passed on to src/collect/markers/device.c as they are */
};
void marker_device_span(const struct marker_device_span *span);
