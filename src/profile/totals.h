/* Exact sums by function, which a rollup keeps beside its pruned tree. */
#pragma once

#include "profile/batch.h"

struct total {
	uint64_t ref; /* the store's id of a frame of the function, or of the image */
	int64_t self, total;
};

struct series_totals {
	/* By rising `ref`. Marks, such as [pruned], are in both, so that they can be had cheaply.
	 */
	ARRAY(struct total) functions, images;
};

/* A zeroed one is empty. */
struct totals {
	ARRAY(struct series_totals) series;
};

void totals_release(struct totals *totals);

int totals_encode(const struct totals *totals, struct buffer *out, struct error *err);
/* The bytes are untrusted: damage gives -EBADMSG. Release `ret` also after a failure. */
int totals_decode(const void *bytes, size_t size, struct totals *ret, struct error *err);
