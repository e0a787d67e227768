#include "symbols/jitdump.h"

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/macros.h"

#define MAGIC 0x4a695444
#define FILE_HEADER_BYTES 40
#define RECORD_HEADER_BYTES 16
#define FLAG_ARCH_TIMESTAMP 1
/* V8 pads the header with this, and shifts its lines by the ELF header that perf would add. */
#define V8_PADDING 0xdeadbeef
#define V8_LINE_BIAS 0x40
#define SAME_FILE "\xff"

enum record_id {
	CODE_LOAD,
	CODE_MOVE,
	DEBUG_INFO
};

static bool read_header(struct jitdump_reader *reader, struct cursor in)
{
	uint64_t magic = cursor_fixed(&in, 4);

	(void)cursor_take(&in, 4);
	reader->to_skip = cursor_fixed(&in, 4);
	(void)cursor_take(&in, 4);
	reader->line_bias = cursor_fixed(&in, 4) == V8_PADDING ? V8_LINE_BIAS : 0;
	reader->pid = cursor_fixed(&in, 4);
	(void)cursor_take(&in, 8);
	reader->has_own_clock = cursor_fixed(&in, 8) & FLAG_ARCH_TIMESTAMP;
	if (in.failed || !magic)
		return false;
	reader->is_damaged = magic != MAGIC || reader->to_skip < FILE_HEADER_BYTES;
	return !reader->is_damaged;
}

/* A forked child may go on writing to its parent's file. */
static bool is_own_record(const struct jitdump_reader *reader, struct cursor *in)
{
	uint64_t pid = cursor_fixed(in, 4);

	(void)cursor_take(in, 12);
	return !pid || !reader->pid || pid == reader->pid;
}

static void read_load(struct jitdump_reader *reader, struct jit_table *table, struct cursor in)
{
	bool is_own = is_own_record(reader, &in);
	struct jit_code code = {.start = cursor_fixed(&in, 8), .time = reader->latest};
	uint64_t size = cursor_fixed(&in, 8);

	(void)cursor_take(&in, 8);
	if (in.failed || !is_own || size > UINT32_MAX)
		return;
	code.size = size;
	code.name = jit_table_string(table, (const char *)in.at,
	                             strnlen((const char *)in.at, cursor_left(&in)));
	if (code.start == reader->lines_for) {
		code.first_line = reader->first_line;
		code.line_count = TAKE(reader->line_count, 0);
	}
	jit_table_add(table, code);
}

static void read_move(const struct jitdump_reader *reader, struct jit_table *table,
                      struct cursor in)
{
	bool is_own = is_own_record(reader, &in);
	uint64_t from = cursor_fixed(&in, 8), to = cursor_fixed(&in, 8);
	const struct jit_code *found = jit_table_find(table, from, INT64_MAX);
	struct jit_code code;

	if (in.failed || !is_own || !found || found->start != from)
		return;
	code = *found;
	code.start = to;
	code.time = reader->latest;
	jit_table_add(table,
	              (struct jit_code){.start = from, .size = code.size, .time = code.time});
	jit_table_add(table, code);
}

static int by_offset(const void *a, const void *b)
{
	const struct jit_line *x = a, *y = b;

	return COMPARE(x->offset, y->offset) ?: COMPARE(x->line, y->line);
}

static void read_lines(struct jitdump_reader *reader, struct jit_table *table, struct cursor in)
{
	uint32_t file = 0;

	reader->lines_for = cursor_fixed(&in, 8);
	reader->first_line = table->lines.count;
	for (uint64_t left = cursor_fixed(&in, 8); left > 0; left--) {
		uint64_t offset = cursor_fixed(&in, 8) - reader->lines_for - reader->line_bias;
		uint32_t line = cursor_fixed(&in, 4);
		const char *name;

		(void)cursor_take(&in, 4);
		name = cursor_string(&in);
		if (in.failed)
			break;
		if (strcmp(name, SAME_FILE) != 0)
			file = jit_table_string(table, name, strlen(name));
		if (offset <= UINT32_MAX && line <= INT32_MAX)
			(void)ARRAY_PUSH(table->lines, (struct jit_line){offset, file, line});
	}
	reader->line_count = table->lines.count - reader->first_line;
	if (reader->line_count > 1)
		qsort(table->lines.items + reader->first_line, reader->line_count,
		      sizeof(struct jit_line), by_offset);
}

static bool read_record(struct jitdump_reader *reader, struct jit_table *table, struct cursor in,
                        const struct jitdump_times *times)
{
	uint64_t id = cursor_fixed(&in, 4), size = cursor_fixed(&in, 4);
	int64_t time = (int64_t)cursor_fixed(&in, 8);
	struct cursor body;

	/* Zeroes are room that the writer has yet to fill. */
	if (in.failed || !size)
		return false;
	reader->is_damaged = size < RECORD_HEADER_BYTES;
	body = cursor_slice(&in, MIN(size, JITDUMP_MAX_RECORD) - RECORD_HEADER_BYTES);
	if (body.failed)
		return false;
	if (reader->has_own_clock || time < times->earliest || time > times->latest)
		time = times->guess;
	reader->latest = time;
	reader->to_skip = size;
	if (id == CODE_LOAD)
		read_load(reader, table, body);
	else if (id == CODE_MOVE)
		read_move(reader, table, body);
	else if (id == DEBUG_INFO)
		read_lines(reader, table, body);
	return true;
}

size_t jitdump_read(struct jitdump_reader *reader, struct jit_table *table, const void *bytes,
                    size_t size, const struct jitdump_times *times)
{
	struct cursor in = cursor_over(bytes, size);

	if (!reader->has_header && !(reader->has_header = read_header(reader, in)))
		return 0;
	do {
		size_t skipped = MIN(reader->to_skip, cursor_left(&in));

		(void)cursor_take(&in, skipped);
		reader->to_skip -= skipped;
	} while (read_record(reader, table, in, times));
	return size - cursor_left(&in);
}
