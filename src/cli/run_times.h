/* How long the runs of `record --repeat` took. */
#pragma once

#include "base/buffer.h"

/* A zeroed one is empty. */
struct run_times {
	int64_t count;
	double mean, squares; /* the last sums the squared distances from the mean */
	double least, most;
};

void run_times_add(struct run_times *times, int64_t nanoseconds);

/* Appends the mean, and from two runs on the standard deviation and the extremes. */
void run_times_describe(const struct run_times *times, struct buffer *out);
