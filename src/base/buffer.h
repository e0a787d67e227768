/*
 * A growable run of bytes, always followed by a NUL once it holds anything. A zeroed one is empty.
 * Running out of memory sets `failed` and makes later writes no-ops, so callers check once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

struct buffer {
	char *data;
	size_t size, capacity;
	bool failed;
};

/* Room for `size` more bytes, or NULL. Call buffer_commit() with the number that were filled. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_putc(struct buffer *buffer, char byte);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* LEB128; the signed form is zigzag-coded first. `struct cursor` reads both. */
void buffer_put_varint(struct buffer *buffer, uint64_t value);
void buffer_put_zigzag(struct buffer *buffer, int64_t value);

/* The contents as a string, "" when empty. */
const char *buffer_text(const struct buffer *buffer);
void buffer_truncate(struct buffer *buffer, size_t size);
void buffer_release(struct buffer *buffer);
