/* Sums an outline's nodes into rows. A stack counts once in a row's total, however it recurses. */
#pragma once

#include "profile/graph.h"

struct sums {
	int64_t self[SIDE_COUNT], total[SIDE_COUNT];
};

/*
 * `row_of` gives the row of each node of the outline, or 0 for none; `sums` has `row_count`
 * entries. Returns 0 or -ENOMEM.
 */
int tally(const struct outline *outline, const uint32_t *row_of, struct sums *sums,
          size_t row_count);
