#include "formats/lines.h"

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define REPLACEMENT 0xfffd

static int end_line(struct line_reader *reader, struct error *err)
{
	char *line = reader->line.data;
	int status = 0;

	reader->number++;
	if (reader->line.failed)
		return error_nomem(err);
	if (reader->line.size) {
		/* Files that were joined have a mark where each began. */
		line += text_starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
		status = reader->on_line(reader, line, err);
	}
	buffer_truncate(&reader->line, 0);
	return status;
}

static int feed_utf8(struct line_reader *reader, const uint8_t *bytes, size_t size,
                     struct error *err)
{
	for (const uint8_t *end = bytes + size; bytes < end; bytes++) {
		const uint8_t *start = bytes;

		while (bytes < end &&
		       (*bytes > '\r' || (*bytes && *bytes != '\n' && *bytes != '\r')))
			bytes++;
		buffer_append(&reader->line, start, bytes - start);
		reader->after_return &= bytes == start;
		if (reader->line.size > MAX_LINE_BYTES)
			return error_set(err, -EFBIG, "line %zu is longer than the limit of 64 MiB",
			                 reader->number + 1);
		if (bytes == end)
			break;
		if (!*bytes)
			return error_set(
				err, -EBADMSG,
				"line %zu has a NUL byte, so this is not text: give folded "
				"stacks or a trace's text, uncompressed",
				reader->number + 1);
		if ((*bytes == '\r' || !reader->after_return) && end_line(reader, err) < 0)
			return err->code;
		reader->after_return = *bytes == '\r';
	}
	return 0;
}

static int feed_code_point(struct line_reader *reader, uint32_t code, struct error *err)
{
	static const uint8_t lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
	size_t length = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	uint8_t bytes[4];

	for (size_t i = length - 1; i > 0; i--, code >>= 6)
		bytes[i] = 0x80 | (code & 0x3f);
	bytes[0] = lead[length] | code;
	return feed_utf8(reader, bytes, length, err);
}

static int feed_utf16(struct line_reader *reader, uint32_t unit, struct error *err)
{
	bool is_high = (unit & 0xfc00) == 0xd800, is_low = (unit & 0xfc00) == 0xdc00;
	uint32_t high = reader->high_surrogate;

	reader->high_surrogate = is_high ? unit : 0;
	if (high && is_low)
		return feed_code_point(reader, 0x10000 + ((high & 0x3ff) << 10) + (unit & 0x3ff),
		                       err);
	if (high && feed_code_point(reader, REPLACEMENT, err) < 0)
		return err->code;
	return is_high ? 0 : feed_code_point(reader, is_low ? REPLACEMENT : unit, err);
}

/* The first two bytes tell the encoding, by a mark or by the NUL half of an ASCII character. */
static int feed_pair(struct line_reader *reader, struct error *err)
{
	uint32_t first = reader->pending[0], second = reader->pending[1];

	reader->pending_count = 0;
	if (reader->encoding == ENCODING_UNKNOWN) {
		reader->encoding = ENCODING_UTF8;
		if ((first == 0xff && second == 0xfe) || (first && !second))
			reader->encoding = ENCODING_UTF16LE;
		if ((first == 0xfe && second == 0xff) || (!first && second))
			reader->encoding = ENCODING_UTF16BE;
	}
	if (reader->encoding == ENCODING_UTF8)
		return feed_utf8(reader, reader->pending, 2, err);
	return feed_utf16(reader,
	                  reader->encoding == ENCODING_UTF16LE ? second << 8 | first
	                                                       : first << 8 | second,
	                  err);
}

int line_reader_feed(struct line_reader *reader, const void *bytes, size_t size, struct error *err)
{
	const uint8_t *at = bytes;

	for (; size && reader->encoding != ENCODING_UTF8; size--) {
		reader->pending[reader->pending_count++] = *at++;
		if (reader->pending_count == 2 && feed_pair(reader, err) < 0)
			return err->code;
	}
	return size ? feed_utf8(reader, at, size, err) : 0;
}

int line_reader_finish(struct line_reader *reader, struct error *err)
{
	if (reader->pending_count && reader->encoding != ENCODING_UNKNOWN)
		return error_set(err, -EBADMSG,
		                 "it ends inside a UTF-16 character, so it was cut: copy it again");
	return feed_utf8(reader, reader->pending, reader->pending_count, err)
	               ?: end_line(reader, err);
}

void line_reader_release(struct line_reader *reader)
{
	buffer_release(&reader->line);
}

void skipped_lines_add(struct skipped_lines *skipped, size_t number, const char *line)
{
	if (skipped->count++)
		return;
	skipped->first_number = number;
	text_copy(skipped->first, sizeof(skipped->first), line);
}

void skipped_lines_warn(const struct skipped_lines *skipped, const char *why, struct buffer *out)
{
	if (skipped->count)
		buffer_printf(out, "skipped %zu line%s %s; the first is line %zu: '%s'",
		              skipped->count, skipped->count == 1 ? "" : "s", why,
		              skipped->first_number, skipped->first);
}
