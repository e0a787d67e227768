/* A perf map: one line of "START SIZE NAME", in hex, for each piece of generated code. */
#pragma once

#include "symbols/jit_table.h"

/* A line that is longer is taken with what there is of it. */
#define PERF_MAP_MAX_LINE (2 * JIT_MAX_NAME)

/* A zeroed reader stands at the start of a line. */
struct perf_map_reader {
	bool in_long_line;
	bool skips_known; /* the file was written anew, and repeats what the table has */
};

/*
 * Adds the whole lines and returns the bytes that they take; pass the rest again when there is
 * more. Lines have no times, so they are spread evenly after `from`, with the last at `to`.
 */
size_t perf_map_read(struct perf_map_reader *reader, struct jit_table *table, const char *bytes,
                     size_t size, int64_t from, int64_t to);
