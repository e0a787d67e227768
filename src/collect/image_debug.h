/*
 * An image's debug information. It belongs to the image and not to its content, since two copies of
 * a binary may have different debug files at hand.
 */
#pragma once

#include "collect/code.h"
#include "collect/debug_search.h"

struct image_debug {
	struct index index;       /* none until a debug file is indexed */
	struct foreign_root root; /* held along with the image's descriptor */
	uid_t owner;
	int64_t searched, fetched; /* monotonic, or 0 */
	uint64_t tried;            /* the versions of the files that the last search found */
	bool is_pending;           /* a file is being fetched or indexed */
	bool is_due;               /* the next sample is to start a new search */
};

static inline bool image_debug_is_complete(const struct image_debug *debug)
{
	return debug->index.header && (debug->index.header->flags & INDEX_HAS_SOURCE_MAP);
}

/* The function at an ELF address, and in `*index` the one that holds it: `*index` or the debug's.
 */
const struct index_function *image_debug_find_function(const struct image_debug *debug,
                                                       const struct index **index,
                                                       uint64_t address);

/* Gives the one frame in `names` its file and line, and puts those inlined into it before it. */
void image_debug_add_source(const struct image_debug *debug, uint64_t address,
                            struct code_names *names);

void image_debug_release(struct image_debug *debug);
