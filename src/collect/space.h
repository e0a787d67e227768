/*
 * A process's executable mappings at one moment. A space is shared and never changed while it is:
 * a forked child takes its parent's, and a sample that waits for an index keeps the one that it was
 * taken in.
 */
#pragma once

#include "collect/image.h"

struct mapping {
	uint64_t start, end, offset;
	struct image *image; /* NULL for anonymous memory */
	/* Set if it took the place of other code: a walk with an older space may have been misled.
	 */
	uint64_t replaced_serial;
	int64_t replaced_at;
};

struct space {
	size_t references;
	ARRAY(struct mapping) mappings; /* sorted and disjoint */
};

enum space_change {
	SPACE_SAME,
	SPACE_GREW,
	SPACE_REPLACED
};

/* Counts up; orders changes to spaces against the copies that the kernel was given. */
uint64_t space_next_serial(void);

/* `*space` may be NULL, and is copied first if shared. Returns an enum space_change or -ENOMEM. */
int space_add(struct space **space, const struct mapping *mapping);
/* NULL if nothing is mapped there. */
const struct mapping *space_find(const struct space *space, uint64_t address);
bool mapping_same_code(const struct mapping *a, const struct mapping *b);

struct space *space_hold(struct space *space);
void space_drop(struct space *space);
