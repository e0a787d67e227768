#include "symbols/perf_map.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct line {
	const char *at, *end;
};

static void skip_blanks(struct line *line)
{
	while (line->at < line->end && isblank((unsigned char)*line->at))
		line->at++;
}

static bool read_hex(struct line *line, uint64_t *ret)
{
	const char *digits;

	skip_blanks(line);
	if (line->end - line->at > 2 && line->at[0] == '0' && (line->at[1] | 0x20) == 'x')
		line->at += 2;
	*ret = 0;
	for (digits = line->at; line->at < line->end && isxdigit((unsigned char)*line->at);
	     line->at++) {
		if (*ret >> 60)
			return false;
		*ret = *ret << 4 |
		       (*line->at <= '9' ? *line->at - '0' : (*line->at | 0x20) - 'a' + 10);
	}
	return line->at > digits && line->at < line->end && isblank((unsigned char)*line->at);
}

static bool is_known(const struct jit_table *table, const struct jit_code *code)
{
	const struct jit_code *known = jit_table_find(table, code->start, INT64_MAX);

	return known && known->start == code->start && known->size == code->size &&
	       known->name == code->name;
}

static void add_line(const struct perf_map_reader *reader, struct jit_table *table,
                     struct line line, int64_t time)
{
	struct jit_code code = {.time = time};
	uint64_t size;

	if (line.end - line.at >= 3 && memcmp(line.at, BYTE_ORDER_MARK, 3) == 0)
		line.at += 3;
	if (!read_hex(&line, &code.start) || !read_hex(&line, &size) || !size || size > UINT32_MAX)
		return;
	skip_blanks(&line);
	line.end = line.at + strnlen(line.at, line.end - line.at);
	while (line.end > line.at && isspace((unsigned char)line.end[-1]))
		line.end--;
	code.size = size;
	code.name = jit_table_string(table, line.at, line.end - line.at);
	if (!reader->skips_known || !is_known(table, &code))
		jit_table_add(table, code);
}

size_t perf_map_read(struct perf_map_reader *reader, struct jit_table *table, const char *bytes,
                     size_t size, int64_t from, int64_t to)
{
	const char *at = bytes, *end = bytes + size;

	for (;;) {
		const char *newline, *next;
		size_t room;

		/* A file that is truncated under its writer goes on after a run of zeroes. */
		for (; at < end && !*at; at++)
			reader->in_long_line = false;
		room = MIN((size_t)(end - at), PERF_MAP_MAX_LINE);
		newline = room ? memchr(at, '\n', room) : NULL;
		if (!newline && room < PERF_MAP_MAX_LINE)
			return at - bytes;
		next = newline ? newline + 1 : at + room;
		if (!TAKE(reader->in_long_line, !newline))
			add_line(reader, table, (struct line){at, next},
			         to - (to - from) / (int64_t)size * (end - next));
		at = next;
	}
}
