/* Rows of text, laid out for a terminal or as CSV. */
#pragma once

#include "base/buffer.h"
#include "cli/options.h"

#define TABLE_MAX_COLUMNS 200

enum output_format {
	OUTPUT_TABLE,
	OUTPUT_CSV,
	OUTPUT_JSON,
};

extern const struct flag format_flags[]; /* --format */

int arguments_format(const struct arguments *args, enum output_format *ret, struct error *err);

/* Set `columns` and zero the rest. Add the cells row by row, the headings first. */
struct table {
	const char *columns; /* a letter for each: 'n' for numbers, 't' for text */
	struct buffer cells; /* each ends with a NUL */
};

void table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2);
/* `headings` has commas between them. */
void table_add_headings(struct table *table, const char *headings);
void table_add_decimal(struct table *table, int64_t value, unsigned scale);
/* For CSV: empty if it is no number. */
void table_add_real(struct table *table, double value);
void table_put(const struct table *table, enum output_format format, struct buffer *out);
void table_release(struct table *table);

/* Writes to the file at `path`, or to stdout for NULL and "-". */
int output_write(const struct buffer *out, const char *path, struct error *err);
/* What this thread writes goes to `out` instead, until it is called with NULL. */
void output_capture(struct buffer *out);
