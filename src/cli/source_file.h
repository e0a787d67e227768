/* Finds and reads the source file that a profile names. The server must never use this. */
#pragma once

#include "base/interner.h"
#include "cli/options.h"

extern const struct flag source_flags[]; /* --source-dir, --source-map */

/* A zeroed one is empty. */
struct source_file {
	struct buffer path; /* where it was found */
	int64_t changed;
	ARRAY(uint32_t) lines; /* of `texts`, up to the last that is not empty */
	struct interner texts;
};

/* Refuses a directory that is none, and a mapping with no "=". */
int source_flags_check(const struct arguments *args, struct error *err);

/* Tries the mappings, the directories, and then the path as it is. Release `ret` in any case. */
int source_file_read(const struct arguments *args, const char *stored_path, struct source_file *ret,
                     struct error *err);
/* `number` counts from 1. NULL beyond the end. */
const char *source_file_line(const struct source_file *file, uint64_t number);
void source_file_release(struct source_file *file);
