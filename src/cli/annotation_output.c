#include <inttypes.h>

#include "base/decimal.h"
#include "base/text.h"
#include "cli/reading.h"
#include "cli/report_output.h"
#include "cli/source_file.h"

#define TAB_WIDTH 8
#define MAX_SHOWN_BYTES 400

/* The lines of one file that have samples, rising. */
struct listing {
	struct annotation *annotation;
	struct annotated_line **lines;
	size_t count;
	struct source_file source;
};

static int by_place(const void *a, const void *b)
{
	const struct annotated_line *x = *(struct annotated_line *const *)a;
	const struct annotated_line *y = *(struct annotated_line *const *)b;

	return strcmp(x->file, y->file) ?: COMPARE(x->line, y->line);
}

static void read_source(struct listing *listing, const struct arguments *sources)
{
	struct answer *answer = &listing->annotation->answer;
	struct time_range time = answer->sides[SIDE_NEW].time;
	struct source_file *source = &listing->source;
	uint32_t last = listing->lines[listing->count - 1]->line;
	struct error err;

	if (source_file_read(sources, listing->lines[0]->file, source, &err) < 0) {
		answer_warn(answer, 0, "%s", err.message);
		return;
	}
	if (source->changed > time.from)
		answer_warn(answer, 0, "%.400s %s, so its lines may have moved: it changed at %s",
		            buffer_text(&source->path),
		            source->changed >= time.to ? "is newer than the profile"
		                                       : "is newer than the start of the range",
		            time_text(source->changed / NS_PER_SECOND * NS_PER_SECOND).text);
	if (source->lines.count < last)
		answer_warn(answer, 0,
		            "%.400s is shorter than the file that was built: it ends at line %zu, "
		            "and line %u has samples",
		            buffer_text(&source->path), source->lines.count, last);
	for (size_t i = 0; i < listing->count; i++) {
		const char *text = source_file_line(source, listing->lines[i]->line);

		listing->lines[i]->text = text ? answer_keep(answer, text) : NULL;
	}
}

/* With spaces for tabs, which a table would show as control bytes. */
static void add_source(struct table *table, const char *text)
{
	AUTO(buffer_release) struct buffer shown = {0};
	size_t column = 0;

	for (; text && *text; text++) {
		bool starts_character = (*text & 0xc0) != 0x80;

		if (shown.size >= MAX_SHOWN_BYTES && starts_character) {
			buffer_puts(&shown, "...");
			break;
		}
		do {
			buffer_putc(&shown, *text == '\t' ? ' ' : *text);
			column += starts_character;
		} while (*text == '\t' && column % TAB_WIDTH);
	}
	table_add(table, "%s", buffer_text(&shown));
}

static void add_context(struct table *table, const struct source_file *source, uint64_t from,
                        uint64_t to)
{
	for (uint64_t number = from; number < to && number <= source->lines.count; number++) {
		table_add_headings(table, ",,,");
		table_add(table, "%" PRIu64, number);
		add_source(table, source_file_line(source, number));
	}
}

static void put_listing(const struct listing *listing, uint64_t context, struct buffer *out)
{
	const struct annotation *annotation = listing->annotation;
	const struct source_file *source = &listing->source;
	AUTO(table_release) struct table table = {.columns = "nnnnnt"};
	uint64_t next = 1;

	buffer_putc(out, '\n');
	text_put_printable(out, source->lines.count ? buffer_text(&source->path)
	                                            : listing->lines[0]->file);
	buffer_putc(out, '\n');
	table_add_headings(&table, "self %,self,total %,total,line,");
	for (size_t i = 0; i < listing->count; i++) {
		const struct annotated_line *line = listing->lines[i];
		uint64_t first = MAX(line->line - MIN(line->line, context), next);

		if (i && first > next && next <= source->lines.count)
			table_add_headings(&table, ",,,,...,");
		add_context(&table, source, first, line->line);
		table_add_share(&table, &annotation->answer, line->self,
		                annotation->function.total);
		table_add_share(&table, &annotation->answer, line->total,
		                annotation->function.total);
		table_add(&table, "%u", line->line);
		add_source(&table, line->text);
		next = line->line + context + 1;
		if (i + 1 < listing->count)
			next = MIN(next, listing->lines[i + 1]->line);
		add_context(&table, source, line->line + 1ULL, next);
	}
	table_put(&table, OUTPUT_TABLE, out);
}

static void put_remainder(const struct annotation *annotation, int64_t value, const char *where,
                          struct buffer *out)
{
	const struct answer *answer = &annotation->answer;

	if (value)
		buffer_printf(
			out, "%s (%.1f%% of it) is %s\n",
			value_text(decimal_to_double(value, answer->outline.scale), answer->unit)
				.text,
			100 * share_of(value, annotation->function.total), where);
}

static void put_heading(const struct annotation *annotation, struct buffer *out)
{
	put_extent(&annotation->answer, SIDE_NEW, out);
	if (annotation->function.found)
		put_function_line(&annotation->answer, &annotation->function, false, out);
	put_remainder(annotation, annotation->in_calls,
	              "in functions that it calls, which --callees lists", out);
	put_remainder(annotation, annotation->self_without_line, "its own but has no line", out);
}

static void put_csv(const struct annotation *annotation, struct buffer *out)
{
	bool estimated = answer_is_estimated(&annotation->answer);
	AUTO(table_release) struct table table = {.columns = estimated ? "tnnntn" : "tnnnt"};

	table_add_headings(&table, "file,line,self,total,text");
	if (estimated)
		table_add_headings(&table, "estimated");
	ARRAY_FOREACH(line, annotation->lines) {
		table_add(&table, "%s", line->file);
		table_add(&table, "%u", line->line);
		table_add_decimal(&table, line->self, annotation->answer.outline.scale);
		table_add_decimal(&table, line->total, annotation->answer.outline.scale);
		add_source(&table, line->text);
		if (estimated)
			table_add(&table, "true");
	}
	table_put(&table, OUTPUT_CSV, out);
}

void annotation_render(struct annotation *annotation, const struct arguments *sources,
                       unsigned context, enum output_format format, struct buffer *out)
{
	size_t count = annotation->lines.count;
	AUTO_FREE struct annotated_line **sorted = calloc(count + 1, sizeof(*sorted));

	if (!sorted) {
		out->failed = true;
		return;
	}
	for (size_t i = 0; i < count; i++)
		sorted[i] = &annotation->lines.items[i];
	qsort(sorted, count, sizeof(*sorted), by_place);
	if (format == OUTPUT_TABLE)
		put_heading(annotation, out);
	for (size_t at = 0; at < count;) {
		struct listing listing = {.annotation = annotation, .lines = sorted + at};

		for (; at < count && text_equal(sorted[at]->file, listing.lines[0]->file); at++)
			listing.count++;
		if (sources)
			read_source(&listing, sources);
		if (format == OUTPUT_TABLE)
			put_listing(&listing, context, out);
		source_file_release(&listing.source);
	}
	if (format == OUTPUT_JSON) {
		annotation_put_json(annotation, out);
		buffer_putc(out, '\n');
	} else if (format == OUTPUT_CSV) {
		put_csv(annotation, out);
	} else if (annotation->lines_left_out) {
		buffer_printf(out, "and %zu more; --top 0 shows all\n", annotation->lines_left_out);
	}
}
