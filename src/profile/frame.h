/* What a stack is made of, and a table that gives each distinct frame a dense id. */
#pragma once

#include "base/demangle.h"
#include "base/interner.h"

/* Stored in databases and batches: add kinds at the end, and never renumber. */
enum frame_kind {
	FRAME_IMPORTED = 0, /* from another tool's file; its name is shown untouched */
	FRAME_NATIVE = 1,
	FRAME_KERNEL = 2, /* the name lacks the "_[k]" that folded output adds */
	FRAME_INLINED = 3,
	FRAME_UNNAMED = 4, /* no symbol: "[libfoo.so+0x1a40]", or "[jit]" */
	FRAME_JIT = 5,
	FRAME_PYTHON = 6,
	FRAME_GPU = 7,
	FRAME_PROCESS = 8,    /* the root of a collected stack */
	FRAME_INCOMPLETE = 9, /* "[incomplete: REASON]", right after the process */
	FRAME_PRUNED = 10,    /* stands for the subtrees that a rollup folded away */
	FRAME_WAIT = 11,      /* the leaf of an `offcpu` stack: what the thread waited for */
	FRAME_KIND_COUNT,
};

/* Strings are "" where unknown; NULL is accepted as input. */
struct frame {
	const char *name;  /* the linkage name, demangled only for display */
	const char *image; /* the base name of the binary or library */
	const char *file;
	uint32_t line; /* of the declaration */
	enum frame_kind kind;
};

/* A zeroed table is empty. Ids start at 1; id 0 is the nameless frame of a tree's root. */
struct frame_table {
	struct interner strings, frames;
};

/* Yields 0 when out of memory, which frame_table_failed() then reports. */
uint32_t frame_table_add(struct frame_table *table, const struct frame *frame);
/* The strings live as long as the table. */
struct frame frame_table_get(const struct frame_table *table, uint32_t id);
void frame_table_release(struct frame_table *table);

/* Includes id 0. */
static inline size_t frame_table_count(const struct frame_table *table)
{
	return interner_count(&table->frames);
}

static inline bool frame_table_failed(const struct frame_table *table)
{
	return table->strings.failed || table->frames.failed;
}

#define PRUNED_FRAME ((struct frame){"[pruned]", "", "", 0, FRAME_PRUNED})

/*
 * A function is its shown name and its image, so it matches across builds and whether or not it was
 * inlined. The name may be held in `scratch`.
 */
struct frame frame_as_function(struct frame frame, enum name_style style, struct buffer *scratch);
/* What a report by image calls the frame's. */
const char *frame_image_name(struct frame frame);

/* Whether frames of this kind are code, as opposed to marks on a stack. */
static inline bool frame_is_function(enum frame_kind kind)
{
	return kind != FRAME_PROCESS && kind != FRAME_INCOMPLETE && kind != FRAME_PRUNED;
}

const char *frame_kind_name(enum frame_kind kind);
