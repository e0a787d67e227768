/* Gathers scopes and lines in any order, and writes them as source_map.h describes. */
#pragma once

#include "base/interner.h"
#include "symbols/debug/source_map.h"
#include "symbols/index_writer.h"

/* Addresses here are offsets from the index's base. */
struct scope_range {
	uint32_t start, end, scope;
};

struct line_row {
	uint32_t start, file, line;
};

/* Rows in rising order. The last marks the end, and has no line. */
struct line_sequence {
	uint32_t start, first, count;
};

struct source_writer {
	struct index_writer *index;    /* the caller sets these three */
	uint64_t code_start, code_end; /* linkers leave discarded code's entries outside it */
	struct interner strings, functions;
	ARRAY(uint32_t) string_offsets;
	uint32_t scope_count;
	ARRAY(struct scope_range) ranges;
	ARRAY(struct line_row) lines;
	ARRAY(struct line_sequence) sequences;
	size_t open_rows; /* at the end of `lines`, of a sequence that has not ended */
	bool failed;
};

static inline bool source_writer_is_code(const struct source_writer *writer, uint64_t start,
                                         uint64_t end)
{
	return start >= writer->code_start && start < end && end <= writer->code_end;
}

/* Each is stored once. */
uint32_t source_writer_string(struct source_writer *writer, const char *text);
uint32_t source_writer_function(struct source_writer *writer,
                                const struct source_function *function);

uint32_t source_writer_scope(struct source_writer *writer, const struct source_scope *scope);
void source_writer_range(struct source_writer *writer, uint64_t start, uint64_t end,
                         uint32_t scope);

/* A row at the address of the last replaces it. */
void source_writer_line(struct source_writer *writer, uint64_t address, uint32_t file,
                        uint32_t line);
/* Ends a run of lines, which is dropped unless all from `start` to `end` is code. */
void source_writer_end_lines(struct source_writer *writer, uint64_t start, uint64_t end);

void source_writer_finish(struct source_writer *writer);
void source_writer_release(struct source_writer *writer);
