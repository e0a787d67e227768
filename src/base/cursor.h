/* Bounded reading of untrusted bytes. A read past the end sets `failed` and yields zeroes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at, *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	const uint8_t *start = bytes ? bytes : (const void *)"";

	return (struct cursor){.at = start, .end = start + (bytes ? size : 0)};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->end - cursor->at;
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->failed = true;
	cursor->at = cursor->end;
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->at;

	if (size > cursor_left(cursor)) {
		cursor_fail(cursor);
		return NULL;
	}
	cursor->at += size;
	return bytes;
}

/* The next `size` bytes as a cursor of their own. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
	struct cursor slice = cursor_over(cursor_take(cursor, size), size);

	slice.failed = cursor->failed;
	return slice;
}

/* A little-endian number of at most eight bytes. */
static inline uint64_t cursor_fixed(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor_take(cursor, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

static inline uint64_t cursor_long_varint(struct cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
		uint8_t byte = *cursor->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor_fail(cursor);
	return 0;
}

/* Most numbers take one byte, and blocks hold millions of them. */
__attribute__((always_inline)) static inline uint64_t cursor_varint(struct cursor *cursor)
{
	return cursor->at < cursor->end && *cursor->at < 0x80 ? *cursor->at++
	                                                      : cursor_long_varint(cursor);
}

__attribute__((always_inline)) static inline int64_t cursor_zigzag(struct cursor *cursor)
{
	uint64_t value = cursor_varint(cursor);

	return (int64_t)((value >> 1) ^ -(value & 1));
}

/* DWARF's signed LEB128. */
static inline int64_t cursor_sleb128(struct cursor *cursor)
{
	const uint8_t *start = cursor->at;
	uint64_t value = cursor_varint(cursor);
	size_t bits = 7 * (size_t)(cursor->at - start);

	if (!cursor->failed && bits < 64 && (cursor->at[-1] & 0x40))
		value |= ~0ULL << bits;
	return (int64_t)value;
}

/* A NUL-terminated string, "" on failure. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t length = cursor->at ? strnlen((const char *)cursor->at, cursor_left(cursor)) : 0;
	const uint8_t *bytes = cursor_take(cursor, length + 1);

	return bytes ? (const char *)bytes : "";
}
