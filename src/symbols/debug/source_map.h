/*
 * The parts of a debug index that tell, for an address, its source line and the functions that it
 * is inlined into. A scope is one copy of a function's code. Rows give the innermost scope and the
 * line up to the next row; they are stored as differences, in blocks that are found by address.
 */
#pragma once

#include "symbols/index.h"

#define SOURCE_ROWS_PER_BLOCK 32

/* Names and files are strings of the index. */
struct source_function {
	uint32_t name, file, line; /* of its declaration */
};

/* Scopes and functions are numbered from 1; a parent comes before its children. */
struct source_scope {
	uint32_t function;
	uint32_t parent; /* what it is inlined into, or 0 */
	uint32_t call_file, call_line;
};

/* Four varints: `start` less the last row's, and the others likewise but zigzag-coded. */
struct source_row {
	uint32_t start, scope, file, line;
};

/* A block's first row follows one that is zero but for `start`. */
struct source_block {
	uint32_t start, offset; /* in INDEX_SOURCE_ROWS */
};

/* Strings are "" and lines 0 where unknown. */
struct source_frame {
	const char *name, *declared_file, *file;
	uint32_t declared_line, line;
};

/*
 * Fills `frames`, innermost first, and returns their count: 1 or more. The last is the function
 * that was really called. A chain beyond `capacity` keeps that one and its inner end.
 */
size_t source_map_find(const struct index *index, uint64_t address, struct source_frame *frames,
                       size_t capacity);
