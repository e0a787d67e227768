#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"

char *buffer_reserve(struct buffer *buffer, size_t size)
{
	if (buffer->failed)
		return NULL;
	if (size >= buffer->capacity - buffer->size &&
	    (size > SIZE_MAX / 4 ||
	     array_grow(&buffer->data, &buffer->capacity, buffer->size + size + 64, 1) < 0)) {
		buffer->failed = true;
		return NULL;
	}
	buffer->data[buffer->size] = '\0';
	return buffer->data + buffer->size;
}

void buffer_commit(struct buffer *buffer, size_t size)
{
	buffer->size += size;
	buffer->data[buffer->size] = '\0';
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
	char *room = buffer_reserve(buffer, size);

	if (!room || size == 0)
		return;
	memcpy(room, bytes, size);
	buffer_commit(buffer, size);
}

void buffer_puts(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

void buffer_putc(struct buffer *buffer, char byte)
{
	buffer_append(buffer, &byte, 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	size_t size = 128;
	char *room;

	while ((room = buffer_reserve(buffer, size))) {
		va_list args;
		int length;

		va_start(args, format);
		length = vsnprintf(room, size + 1, format, args);
		va_end(args);
		if (length >= 0 && (size_t)length <= size) {
			buffer_commit(buffer, length);
			return;
		}
		buffer->failed = length < 0;
		size = length;
	}
}

void buffer_put_varint(struct buffer *buffer, uint64_t value)
{
	char *room = buffer_reserve(buffer, 10);
	size_t size = 0;

	if (!room)
		return;
	for (; value >= 0x80; value >>= 7)
		room[size++] = (char)(value | 0x80);
	room[size++] = (char)value;
	buffer_commit(buffer, size);
}

void buffer_put_zigzag(struct buffer *buffer, int64_t value)
{
	buffer_put_varint(buffer, ((uint64_t)value << 1) ^ (uint64_t)(value >> 63));
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
	if (size < buffer->size) {
		buffer->size = size;
		buffer->data[size] = '\0';
	}
}

void buffer_release(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}
