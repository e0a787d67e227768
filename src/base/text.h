#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/buffer.h"

static inline bool text_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix);

/* The part of a path after its last slash. */
const char *text_basename(const char *path);

/* Copies as much as fits, always with a NUL. */
void text_copy(char *to, size_t size, const char *from);

/* The length of the valid UTF-8 character at `text`, or 0. Stores its code point. */
size_t text_decode_utf8(const char *text, uint32_t *ret_code_point);

/* Appends text that is safe for a terminal: control characters and bad UTF-8 become \xNN. */
void text_put_printable(struct buffer *out, const char *text);

/* Appends a cell that is printable already, quoted if need be. `is_text` is false for a number. */
void text_put_csv_cell(struct buffer *out, const char *cell, bool is_text);

/* Whether all of `text` is a decimal number from `min` to `max`; only then is it stored. */
bool text_to_number(const char *text, int64_t min, int64_t max, int64_t *ret);
