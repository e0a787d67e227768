/* One side of a diff, cut into parts that vary independently: stretches of time, or runs. */
#pragma once

#include "query/merge.h"

#define MAX_SLICES 48 /* more runs than this share slices */

enum measure {
	MEASURE_SELF,
	MEASURE_TOTAL, /* with callees */
	MEASURE_COUNT,
};

struct amount {
	double of[MEASURE_COUNT];
};

struct slice {
	double total;
	double length;                  /* seconds or runs */
	ARRAY(struct amount) functions; /* by frame; the last may have no entry */
};

/* A zeroed one is empty. */
struct slices {
	struct slice each[MAX_SLICES];
	size_t count;
	double samples;
	double seconds; /* in all, if they are stretches of time; else 0 */
	bool has_negatives;
};

/* Six below an hour, so that each outlasts a burst; else twelve. Never more than `blocks`. */
size_t slices_for_time(int64_t covered, size_t blocks);

/* Returns 0 or -ENOMEM. */
int slices_add(struct slices *slices, size_t index, const struct block_sums *sums);

/* Frame 0 stands for the side's total, here and below. */
double slice_value(const struct slice *slice, uint32_t frame, enum measure measure);
double slices_value(const struct slices *slices, uint32_t frame, enum measure measure);
double slices_length(const struct slices *slices);
size_t slices_with_data(const struct slices *slices);

/* Drops the slices that have no length, and stretches the rest to `length` in all. */
void slices_finish(struct slices *slices, double length);
void slices_release(struct slices *slices);
