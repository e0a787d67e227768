/* perf's jitdump format: timed records of code that is loaded or moved, and of its lines. */
#pragma once

#include "symbols/jit_table.h"

/* Of a longer record, only this much is looked at. */
#define JITDUMP_MAX_RECORD (128 * 1024)

/* A zeroed reader stands at the start of a file. */
struct jitdump_reader {
	bool has_header, is_damaged, has_own_clock;
	uint32_t pid, line_bias;
	uint64_t to_skip;
	int64_t latest; /* the time of the last record */
	/* Lines come before their code. These are the last of the table's. */
	uint64_t lines_for;
	uint32_t first_line, line_count;
};

struct jitdump_times {
	int64_t earliest, latest; /* a record's time outside these is on some other clock */
	int64_t guess;            /* and then this one stands in */
};

/* Adds the whole records and returns the bytes used; pass the rest again when there is more. */
size_t jitdump_read(struct jitdump_reader *reader, struct jit_table *table, const void *bytes,
                    size_t size, const struct jitdump_times *times);
