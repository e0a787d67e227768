/*
 * The tables that every Go program carries for its own runtime (the "pclntab"), and that stripping
 * therefore leaves: for each function its name, and for each address the frame's size, the line
 * and what was inlined. Three formats are read: those of Go 1.16, 1.18, and 1.20 and later.
 */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symbol_list.h"

enum go_format {
	GO_1_16,
	GO_1_18,
	GO_1_20,
};

enum go_function_flag {
	GO_TOP_FRAME = 1,
	GO_WRITES_SP = 2, /* in ways that its frame sizes do not tell */
};

struct go_function {
	uint64_t start, end;
	const char *name;
	uint32_t frame_sizes, files, lines, inlining; /* for go_values(); 0 is none */
	uint32_t first_file;
	uint32_t line;        /* of its declaration; 0 before Go 1.20 */
	uint64_t inline_tree; /* an address, or 0 */
	uint8_t flags;
};

/* A writable segment as the loader leaves it. */
struct go_data {
	uint8_t *bytes;
	uint64_t address, size;
};

struct go_table {
	const struct elf_file *file;
	enum go_format format;
	ARRAY(struct go_data) data;
	struct cursor names, file_numbers, file_names, values;
	ARRAY(struct go_function) functions; /* sorted and disjoint; none in other programs */
};

/* Start from a zeroed table. Returns 0, also for a file that is not Go's, or -ENOMEM. */
int go_table_read(const struct elf_file *file, struct go_table *table);
void go_table_release(struct go_table *table);

/* The first function that has code in this range, or NULL. */
const struct go_function *go_function_in(const struct go_table *table, uint64_t start,
                                         uint64_t end);
/* From `address` to the end of its segment. */
struct cursor go_bytes_at(const struct go_table *table, uint64_t address);
/* "" if it is not there. */
const char *go_string(struct cursor strings, uint64_t offset);

/* `number` is a value of the function's `files`. "" if it is not there. */
const char *go_file_name(const struct go_table *table, const struct go_function *function,
                         int32_t number);

/* Between Go's two calling conventions stand wrappers, which bear the name of what they call. */
bool go_is_wrapper(const struct go_table *table, const struct go_function *function);

/* Replaces the symbols of Go's functions, so that names are the same stripped or not. */
void go_add_symbols(const struct go_table *table, struct symbol_list *functions);

/* A value for each range of a function's addresses. go_values_next() moves to the next range. */
struct go_values {
	struct cursor bytes;
	uint64_t start, end, limit;
	int32_t value;
	uint8_t unit; /* of lengths */
};

struct go_values go_values(const struct go_table *table, const struct go_function *function,
                           uint32_t which);
bool go_values_next(struct go_values *values);
