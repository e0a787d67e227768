#include "symbols/debug/source_writer.h"

#include <string.h>

#define MAX_STRING_BYTES (16 * KIB)
#define MAX_OPEN_RANGES 512

uint32_t source_writer_string(struct source_writer *writer, const char *text)
{
	size_t length = strnlen(text, MAX_STRING_BYTES);
	uint32_t id = interner_add(&writer->strings, text, length);

	if (id > writer->string_offsets.count && !writer->failed)
		writer->failed = ARRAY_PUSH(writer->string_offsets,
		                            index_writer_string(writer->index, text, length)) < 0;
	return id && !writer->failed ? writer->string_offsets.items[id - 1] : 0;
}

uint32_t source_writer_function(struct source_writer *writer,
                                const struct source_function *function)
{
	size_t known = interner_count(&writer->functions);
	uint32_t id = interner_add(&writer->functions, function, sizeof(*function));

	if (id == known)
		buffer_append(&writer->index->parts[INDEX_SOURCE_FUNCTIONS], function,
		              sizeof(*function));
	return id;
}

uint32_t source_writer_scope(struct source_writer *writer, const struct source_scope *scope)
{
	buffer_append(&writer->index->parts[INDEX_SOURCE_SCOPES], scope, sizeof(*scope));
	return ++writer->scope_count;
}

void source_writer_range(struct source_writer *writer, uint64_t start, uint64_t end, uint32_t scope)
{
	uint64_t base = writer->index->header.base;

	writer->failed |= ARRAY_PUSH(writer->ranges,
	                             (struct scope_range){start - base, end - base, scope}) < 0;
}

void source_writer_line(struct source_writer *writer, uint64_t address, uint32_t file,
                        uint32_t line)
{
	struct line_row row = {address - writer->index->header.base, line ? file : 0, line};

	if (writer->open_rows && row.start <= ARRAY_LAST(writer->lines).start) {
		row.start = ARRAY_LAST(writer->lines).start;
		ARRAY_LAST(writer->lines) = row;
	} else if (ARRAY_PUSH(writer->lines, row) == 0) {
		writer->open_rows++;
	} else {
		writer->failed = true;
	}
}

void source_writer_end_lines(struct source_writer *writer, uint64_t start, uint64_t end)
{
	struct line_sequence sequence = {start - writer->index->header.base,
	                                 writer->lines.count - writer->open_rows, 0};

	source_writer_line(writer, end, 0, 0);
	sequence.count = writer->open_rows;
	writer->open_rows = 0;
	if (source_writer_is_code(writer, start, end))
		writer->failed |= ARRAY_PUSH(writer->sequences, sequence) < 0;
	else
		writer->lines.count = sequence.first;
}

static int sequences_by_start(const void *a, const void *b)
{
	const struct line_sequence *x = a, *y = b;

	return COMPARE(x->start, y->start) ?: COMPARE(x->first, y->first);
}

static int ranges_by_start(const void *a, const void *b)
{
	return COMPARE(((const struct scope_range *)a)->start,
	               ((const struct scope_range *)b)->start);
}

/* Passes over the addresses at which the scope or the line changes. */
struct sweep {
	struct source_writer *writer;
	struct scope_range open[MAX_OPEN_RANGES];
	size_t open_count, next_range;
	uint64_t scope_until;
	struct source_row row, written;
	size_t rows_written;
};

static void write_row(struct sweep *sweep, uint32_t start)
{
	struct buffer *parts = sweep->writer->index->parts, *out = &parts[INDEX_SOURCE_ROWS];
	struct source_row *row = &sweep->row, *last = &sweep->written;

	if (row->scope == last->scope && row->file == last->file && row->line == last->line)
		return;
	row->start = start;
	if (sweep->rows_written++ % SOURCE_ROWS_PER_BLOCK == 0) {
		buffer_append(&parts[INDEX_SOURCE_BLOCKS], &(struct source_block){start, out->size},
		              sizeof(struct source_block));
		*last = (struct source_row){.start = start};
	}
	buffer_put_varint(out, start - last->start);
	buffer_put_zigzag(out, (int64_t)row->scope - last->scope);
	buffer_put_zigzag(out, (int64_t)row->file - last->file);
	buffer_put_zigzag(out, (int64_t)row->line - last->line);
	*last = *row;
}

/* Of the scopes that cover an address, the innermost was added last. */
static void find_scope(struct sweep *sweep, uint32_t address)
{
	const struct scope_range *ranges = sweep->writer->ranges.items;
	size_t count = sweep->writer->ranges.count, kept = 0;

	for (; sweep->next_range < count && ranges[sweep->next_range].start <= address;
	     sweep->next_range++)
		if (sweep->open_count < MAX_OPEN_RANGES)
			sweep->open[sweep->open_count++] = ranges[sweep->next_range];
	sweep->scope_until =
		sweep->next_range < count ? ranges[sweep->next_range].start : UINT64_MAX;
	sweep->row.scope = 0;
	for (size_t i = 0; i < sweep->open_count; i++) {
		struct scope_range range = sweep->open[i];

		if (range.end <= address)
			continue;
		sweep->open[kept++] = range;
		sweep->row.scope = MAX(sweep->row.scope, range.scope);
		sweep->scope_until = MIN(sweep->scope_until, range.end);
	}
	sweep->open_count = kept;
}

static void write_scopes_before(struct sweep *sweep, uint64_t address)
{
	while (sweep->scope_until < address) {
		uint32_t start = sweep->scope_until;

		find_scope(sweep, start);
		write_row(sweep, start);
	}
}

void source_writer_finish(struct source_writer *writer)
{
	struct sweep sweep = {.writer = writer};
	uint32_t covered = 0;

	ARRAY_SORT(writer->sequences, sequences_by_start);
	ARRAY_SORT(writer->ranges, ranges_by_start);
	ARRAY_FOREACH(sequence, writer->sequences) {
		const struct line_row *rows = writer->lines.items + sequence->first;

		/* Each unit that had a copy of a merged function describes the one that was kept.
		 */
		if (sequence->start < covered)
			continue;
		for (const struct line_row *row = rows; row < rows + sequence->count; row++) {
			write_scopes_before(&sweep, row->start);
			if (sweep.scope_until == row->start)
				find_scope(&sweep, row->start);
			sweep.row.file = row->file;
			sweep.row.line = row->line;
			write_row(&sweep, row->start);
			covered = row->start;
		}
	}
	write_scopes_before(&sweep, UINT64_MAX);
	writer->index->parts[INDEX_SOURCE_ROWS].failed |=
		writer->failed || writer->strings.failed || writer->functions.failed;
}

void source_writer_release(struct source_writer *writer)
{
	interner_release(&writer->strings);
	interner_release(&writer->functions);
	ARRAY_FREE(writer->string_offsets);
	ARRAY_FREE(writer->ranges);
	ARRAY_FREE(writer->lines);
	ARRAY_FREE(writer->sequences);
}
