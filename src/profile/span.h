/*
 * Spans of one name, from one thread and label set, in one batch. The sums cover every span; the
 * spans themselves may be cut down to the longest, and a histogram then stands for the rest.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct span {
	int64_t start, duration;
	int64_t self;    /* the duration less that of its children */
	int64_t wait;    /* for how long before `start` it was queued */
	int64_t bytes;   /* moved or allocated, where that applies */
	uint64_t id;     /* unique in its run, or 0 */
	uint64_t parent; /* the id of the span that it is nested in, or 0 */
	uint64_t cause;  /* the id of the span that launched it, or 0 */
	uint32_t stack;  /* that submitted or began it, in the batch's tree */
	uint32_t track;  /* a string of the batch; empty for the thread's own track */
};

struct span_key {
	uint32_t domain, name, labels; /* strings of the batch */
	uint32_t thread;
	uint32_t estimated; /* 1 when the durations are inferred, not observed */
};

struct span_bucket {
	uint32_t bucket;
	uint64_t count;
};

struct span_group {
	struct span_key key;
	uint64_t calls;
	int64_t total, self, wait, bytes, min, max;
	ARRAY(struct span) kept;           /* in no particular order */
	ARRAY(struct span_bucket) dropped; /* durations of the rest, by rising bucket */
	int64_t keep_above;                /* once any were dropped, shorter ones are not kept */
};

/* Returns 1 if the span was kept, 0 if it was only counted, or -ENOMEM. */
int span_group_add(struct span_group *group, const struct span *span);
/* Counts all of `more` and keeps none of it. Returns 0 or -ENOMEM. */
int span_group_absorb(struct span_group *group, const struct span_group *more);
/* Keeps the `limit` longest spans; `limit` is at least 1. Returns 0 or -ENOMEM. */
int span_group_trim(struct span_group *group, size_t limit);
void span_group_release(struct span_group *group);

/* Buckets are 1/32 of an octave wide, so the middle of one is within 1.6% of what fell in it. */
#define SPAN_BUCKET_COUNT (59 * 32)
uint32_t span_bucket_of(int64_t duration);
int64_t span_bucket_middle(uint32_t bucket);
