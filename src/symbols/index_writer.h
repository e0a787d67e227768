/* Gathers the parts of an index and writes the file. Start from a zeroed one. */
#pragma once

#include "base/buffer.h"
#include "symbols/index.h"

struct index_writer {
	struct index_header header; /* the caller sets base, flags and build_id */
	struct buffer parts[INDEX_PART_COUNT];
};

/* The offset of a new string in INDEX_STRINGS; 0 for an empty one. */
uint32_t index_writer_string(struct index_writer *writer, const char *text, size_t length);
int index_writer_finish(struct index_writer *writer, int fd, struct error *err);
void index_writer_release(struct index_writer *writer);
