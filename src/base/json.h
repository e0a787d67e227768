/*
 * Writes JSON into a buffer. Each call takes the member's key, or NULL for an element of an array
 * and for the outermost value. Bytes that are not UTF-8 become U+FFFD.
 */
#pragma once

#include "base/buffer.h"

/* Jansson has functions of the same names, and must go on calling its own. */
#pragma GCC visibility push(hidden)

/* `bracket` is '{' or '[' to open, and '}' or ']' to close. */
void json_open(struct buffer *out, const char *key, char bracket);
void json_close(struct buffer *out, char bracket);

/* NULL gives null. */
void json_string(struct buffer *out, const char *key, const char *text);
void json_integer(struct buffer *out, const char *key, int64_t value);
void json_decimal(struct buffer *out, const char *key, int64_t value, unsigned scale);
/* NAN and the infinities give null. */
void json_real(struct buffer *out, const char *key, double value);
void json_bool(struct buffer *out, const char *key, bool value);
void json_null(struct buffer *out, const char *key);
void json_time(struct buffer *out, const char *key, int64_t time);

#pragma GCC visibility pop
