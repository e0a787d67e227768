#pragma once

#include <stddef.h>

#include "base/error.h"

/* The files that a debug index is made from. The last may be absent. */
enum debug_input {
	DEBUG_INPUT_IMAGE,
	DEBUG_INPUT_DEBUG,  /* the image itself again, if it holds its own DWARF */
	DEBUG_INPUT_SHARED, /* what dwz moved out of that */
	DEBUG_INPUT_COUNT,
};

struct debug_bytes {
	void *bytes; /* writable; NULL for a file that is absent */
	size_t size;
};

/*
 * Writes an index like index_build()'s, with the debug file's symbols and unwind information, and a
 * source map unless a shared file is needed and absent. -ESTALE if the files are of different
 * builds.
 */
int debug_build(const struct debug_bytes inputs[DEBUG_INPUT_COUNT], int out, struct error *err);
