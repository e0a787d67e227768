#include "cli/table.h"

#include <fcntl.h>
#include <math.h>
#include <stdarg.h>

#include "base/caller.h"
#include "base/cleanup.h"
#include "base/decimal.h"
#include "base/io.h"
#include "base/text.h"

/* A longer cell pushes the rest of its own row along, not every row. */
#define MAX_COLUMN_WIDTH 60

const struct flag format_flags[] = {
	{"format", "FORMAT", "table (the default), csv or json", 0},
	{0},
};

int arguments_format(const struct arguments *args, enum output_format *ret, struct error *err)
{
	static const char *const names[] = {"table", "csv", "json", NULL};
	int format = OUTPUT_TABLE;
	int status = arguments_choice(args, "format", names, &format, err);

	*ret = format;
	return status;
}

void table_add(struct table *table, const char *format, ...)
{
	char *text;
	va_list args;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	table->cells.failed |= length < 0;
	if (length < 0)
		return;
	buffer_append(&table->cells, text, strlen(text) + 1);
	free(text);
}

void table_add_headings(struct table *table, const char *headings)
{
	do
		buffer_putc(&table->cells, *headings == ',' ? '\0' : *headings);
	while (*headings++);
}

void table_add_decimal(struct table *table, int64_t value, unsigned scale)
{
	decimal_put(&table->cells, value, scale);
	buffer_putc(&table->cells, '\0');
}

/* Makes `shown` the printable form of a cell, and returns how many characters that has. */
static int show(const char *cell, struct buffer *shown)
{
	int width = 0;

	buffer_truncate(shown, 0);
	text_put_printable(shown, cell);
	for (size_t at = 0; at < shown->size; at++)
		width += (shown->data[at] & 0xc0) != 0x80;
	return width;
}

static void end_row(struct buffer *out)
{
	while (out->size && out->data[out->size - 1] == ' ')
		buffer_truncate(out, out->size - 1);
	buffer_putc(out, '\n');
}

void table_add_real(struct table *table, double value)
{
	if (isfinite(value))
		table_add(table, "%.9g", value);
	else
		table_add(table, "%s", "");
}

void table_put(const struct table *table, enum output_format format, struct buffer *out)
{
	const char *first = buffer_text(&table->cells), *end = first + table->cells.size;
	size_t count = strlen(table->columns), index = 0;
	AUTO(buffer_release) struct buffer shown = {0};
	int widths[TABLE_MAX_COLUMNS] = {0};

	for (const char *cell = first; cell < end; cell += strlen(cell) + 1, index++) {
		int width = show(cell, &shown);

		widths[index % count] = MAX(widths[index % count], MIN(width, MAX_COLUMN_WIDTH));
	}
	index = 0;
	for (const char *cell = first; cell < end; cell += strlen(cell) + 1, index++) {
		int gap = widths[index % count] - show(cell, &shown);
		bool is_text = table->columns[index % count] == 't';
		bool is_last = index % count == count - 1;

		gap = MAX(gap, 0);
		if (format == OUTPUT_CSV) {
			text_put_csv_cell(out, buffer_text(&shown), is_text);
			buffer_putc(out, is_last ? '\n' : ',');
			continue;
		}
		buffer_printf(out, "%*s%s%*s  ", is_text ? 0 : gap, "", buffer_text(&shown),
		              is_text ? gap : 0, "");
		if (is_last)
			end_row(out);
	}
	out->failed |= table->cells.failed || shown.failed;
}

void table_release(struct table *table)
{
	buffer_release(&table->cells);
}

static int write_file(const struct buffer *out, const char *path)
{
	int fd = caller_create(path, 0666), status;

	if (fd == -EEXIST) {
		fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
		fd = fd < 0 ? system_error() : fd;
	}
	if (fd < 0)
		return fd;
	status = io_write_all(fd, buffer_text(out), out->size);
	return close(fd) < 0 && status == 0 ? system_error() : status;
}

static _Thread_local struct buffer *captured;

void output_capture(struct buffer *out)
{
	captured = out;
}

int output_write(const struct buffer *out, const char *path, struct error *err)
{
	bool to_stdout = !path || text_equal(path, "-");
	int status;

	if (out->failed)
		return error_nomem(err);
	if (captured) {
		buffer_append(captured, buffer_text(out), out->size);
		return 0;
	}
	if (to_stdout && memchr(buffer_text(out), '\0', out->size) && isatty(STDOUT_FILENO))
		return error_set(err, -EINVAL,
		                 "the output is binary: send it to a file with -o FILE");
	status = to_stdout ? io_write_all(STDOUT_FILENO, buffer_text(out), out->size)
	                   : write_file(out, path);
	if (status < 0)
		return error_set(err, status, "cannot write %s: %s",
		                 to_stdout ? "the output" : path, strerror(-status));
	return 0;
}
