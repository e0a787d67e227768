/* What --trace names: libraries, and globs of their functions. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/interner.h"
#include "symbols/sites.h"

#define TRACE_TEXT_BYTES 4096

struct target {
	const char *library; /* a path if it has a slash, else a name */
	const char *glob;
	const char *word;   /* as it was given; a preset stands for several targets */
	const char *domain; /* of its spans; NULL for the file's own name */
};

struct targets {
	struct target list[SITES_MAX_GLOBS];
	size_t count;
	struct interner strings;
};

/* Checks a word of --trace, and appends it to `text` as a line. */
int targets_add_word(char text[TRACE_TEXT_BYTES], const char *word, struct error *err);
int targets_parse(struct targets *targets, const char *text, struct error *err);
void targets_release(struct targets *targets);

/* Whether the target's library means the file at this path, by the look of it. */
bool target_names_file(const struct target *target, const char *path);
/* A bit for each target that came from the same word as target `number`. */
uint64_t targets_of_word(const struct targets *targets, size_t number);
