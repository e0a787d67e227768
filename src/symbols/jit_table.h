/*
 * What a JIT has announced: which code lay where, and from when on. Addresses are reused, so the
 * history is kept and a lookup takes a time. A zeroed table is empty.
 */
#pragma once

#include "base/interner.h"
#include "base/map.h"

/* Longer names are cut. */
#define JIT_MAX_NAME 4096

struct jit_line {
	uint32_t offset; /* from the code's start; it holds up to the next line's */
	uint32_t file;   /* a string of the table */
	uint32_t line;
};

struct jit_code {
	uint64_t start;
	int64_t time;
	uint32_t size;
	uint32_t name; /* a string of the table; none marks a place that code has left */
	uint32_t first_line, line_count;
	uint32_t older; /* the one before it in its bucket, plus one */
};

struct jit_table {
	ARRAY(struct jit_code) codes; /* oldest first */
	ARRAY(struct jit_line) lines;
	struct interner strings;
	size_t string_bytes;
	struct map buckets;
	uint32_t size_classes; /* a bit for each that is in use */
};

uint32_t jit_table_string(struct jit_table *table, const char *text, size_t length);

/* Time never runs backwards: an earlier one counts as the latest so far. */
void jit_table_add(struct jit_table *table, struct jit_code code);

/* The code at an address at that time or, since JITs announce late, the first to come after it. */
const struct jit_code *jit_table_find(const struct jit_table *table, uint64_t address,
                                      int64_t time);

/* NULL if unknown. */
const struct jit_line *jit_table_line(const struct jit_table *table, const struct jit_code *code,
                                      uint64_t address);

size_t jit_table_bytes(const struct jit_table *table);

/* Halves the table at least. It forgets replaced code, and returns true if that was not enough. */
bool jit_table_shrink(struct jit_table *table);
void jit_table_release(struct jit_table *table);
