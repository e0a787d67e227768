#include "cli/stat_output.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/json.h"
#include "base/text.h"
#include "base/time_text.h"
#include "collect/events/reasons.h"
#include "collect/events/tracepoints.h"

#define TOTAL (-1)

static const struct {
	const char *headings, *columns;
} splits[] = {
	[SPLIT_NONE] = {NULL, ""},
	[SPLIT_CPU] = {"cpu", "n"},
	[SPLIT_PMU] = {"pmu", "t"},
	[SPLIT_PROCESS] = {"pid,comm", "nt"},
	[SPLIT_THREAD] = {"pid,tid,comm", "nnt"},
};

static const char *unit_of(const struct tally_row *row)
{
	return *row->listed->event.unit ? row->listed->event.unit : "count";
}

static bool is_whole(double value)
{
	return value == floor(value) && value < (double)INT64_MAX;
}

static bool is_user_only(const struct tally_row *row)
{
	return row->state->is_user_only && !text_ends_with(row->listed->event.generic, "-clock");
}

static void put_json_key(enum count_split split, const struct tally_row *row, struct buffer *out)
{
	if (row->key < 0)
		return;
	if (split == SPLIT_CPU)
		json_integer(out, "cpu", row->cpu);
	if (split == SPLIT_PMU)
		json_string(out, "pmu", row->pmu);
	if (split >= SPLIT_PROCESS) {
		json_integer(out, "pid", row->place->pid);
		json_string(out, "comm", row->place->comm);
	}
	if (split == SPLIT_THREAD)
		json_integer(out, "tid", row->place->tid);
}

static void put_json_tally(enum count_split split, const struct tally *tally, struct buffer *out)
{
	json_integer(out, "elapsed", tally->elapsed);
	json_open(out, "rows", '[');
	ARRAY_FOREACH(row, tally->rows) {
		json_open(out, NULL, '{');
		json_string(out, "event", row->listed->event.name);
		put_json_key(split, row, out);
		if (is_whole(row->value))
			json_integer(out, "value", (int64_t)row->value);
		else
			json_real(out, "value", row->value);
		json_string(out, "unit", unit_of(row));
		json_real(out, "running_share", row->running_share);
		json_bool(out, "supported", row->state->is_open);
		json_string(out, "reason", tally_row_reason(row));
		json_string(out, "cause", event_cause_name(row->listed->event.cause));
		json_bool(out, "scaled", row->is_scaled);
		json_bool(out, "partial", row->is_partial);
		json_bool(out, "user_only", is_user_only(row));
		json_close(out, '}');
	}
	json_close(out, ']');
	json_open(out, "derived", '[');
	ARRAY_FOREACH(figure, tally->figures) {
		json_open(out, NULL, '{');
		json_string(out, "name", figure->name);
		json_string(out, "event", figure->row->listed->event.name);
		put_json_key(split, figure->row, out);
		json_real(out, "value", figure->value);
		json_string(out, "unit", figure->unit);
		json_bool(out, "scaled", figure->is_estimated);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void add_key(const struct stat_output *output, struct table *table,
                    const struct tally_row *row, int64_t at)
{
	enum count_split split = output->counting->target.split;

	if (output->has_intervals && at == TOTAL)
		table_add(table, "total");
	else if (output->has_intervals)
		table_add(table, output->format == OUTPUT_CSV ? "%.6f" : "%8.3f",
		          (double)at / NS_PER_SECOND);
	if (row->key < 0) {
		for (const char *column = splits[split].columns; *column; column++)
			table_add(table, "%s", "");
		return;
	}
	if (split == SPLIT_CPU)
		table_add(table, "%d", row->cpu);
	if (split == SPLIT_PMU)
		table_add(table, "%s", row->pmu);
	if (split >= SPLIT_PROCESS)
		table_add(table, "%d", row->place->pid);
	if (split == SPLIT_THREAD)
		table_add(table, "%d", row->place->tid);
	if (split >= SPLIT_PROCESS)
		table_add(table, "%s", row->place->comm);
}

static void add_csv_number(struct table *table, double value)
{
	if (isnan(value))
		table_add(table, "%s", "");
	else
		table_add(table, is_whole(value) ? "%.0f" : "%.9g", value);
}

static void add_csv_rows(const struct stat_output *output, struct table *table,
                         const struct tally *tally, int64_t at)
{
	ARRAY_FOREACH(row, tally->rows) {
		AUTO(buffer_release) struct buffer derived = {0};

		add_key(output, table, row, at);
		table_add(table, "%s", row->listed->event.name);
		add_csv_number(table, row->value);
		add_csv_number(table, row->running_share);
		table_add(table, row->state->is_open ? "true" : "false");
		table_add(table, "%s", tally_row_reason(row) ?: "");
		table_add(table, "%s", unit_of(row));
		table_add(table, row->is_scaled ? "true" : "false");
		table_add(table, row->is_partial ? "true" : "false");
		table_add(table, is_user_only(row) ? "true" : "false");
		ARRAY_FOREACH(figure, tally->figures)
			if (figure->row == row)
				buffer_printf(&derived, "%s%s=%.9g", derived.size ? " " : "",
				              figure->name, figure->value);
		table_add(table, "%s", buffer_text(&derived));
	}
}

static void put_value(const struct tally_row *row, struct buffer *out)
{
	char digits[400];
	int length = snprintf(digits, sizeof(digits), "%.0f", row->value);

	if (isnan(row->value))
		buffer_putc(out, '-');
	else if (text_equal(unit_of(row), "nanoseconds"))
		buffer_puts(out, duration_text(row->value).text);
	else if (*row->listed->event.unit || !is_whole(row->value))
		buffer_printf(out, "%.2f %s", row->value, row->listed->event.unit);
	else
		for (int i = 0; i < length; i++)
			buffer_printf(out, i && (length - i) % 3 == 0 ? ",%c" : "%c", digits[i]);
}

static void put_figure(const struct tally_figure *figure, struct buffer *out)
{
	buffer_printf(out, "%s%s %s", out->size ? "; " : "", figure->name,
	              figure->is_estimated ? "~" : "");
	if (text_equal(figure->unit, "share"))
		buffer_printf(out, "%.2f%%", 100 * figure->value);
	else if (text_equal(figure->unit, "hertz"))
		buffer_printf(out, "%.2f GHz", figure->value / 1e9);
	else
		buffer_printf(out, "%.2f", figure->value);
}

static void put_remarks(const struct tally *tally, const struct tally_row *row, bool is_brief,
                        struct buffer *out)
{
	const char *marks[] = {row->is_scaled ? "scaled" : NULL, row->is_partial ? "in part" : NULL,
	                       is_user_only(row) ? "user space only" : NULL,
	                       is_brief && isnan(row->value) ? "not counted" : NULL,
	                       is_brief ? NULL : tally_row_reason(row)};

	ARRAY_FOREACH(figure, tally->figures)
		if (figure->row == row)
			put_figure(figure, out);
	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if (marks[i])
			buffer_printf(out, "%s%s", out->size ? "; " : "", marks[i]);
}

static void add_table_rows(const struct stat_output *output, struct table *table,
                           const struct tally *tally, int64_t at)
{
	ARRAY_FOREACH(row, tally->rows) {
		AUTO(buffer_release) struct buffer text = {0};

		add_key(output, table, row, at);
		table_add(table, "%s", row->listed->event.name);
		put_value(row, &text);
		/* Wide enough for the columns of all intervals to line up. */
		table_add(table, "%15s", buffer_text(&text));
		table_add(table, row->state->is_open ? "%6.1f%%" : "      -",
		          100 * row->running_share);
		buffer_truncate(&text, 0);
		put_remarks(tally, row, at != TOTAL, &text);
		table_add(table, "%s", buffer_text(&text));
	}
}

static void put_text(struct stat_output *output, const struct tally *tally, int64_t at,
                     struct buffer *out)
{
	enum count_split split = output->counting->target.split;
	bool is_csv = output->format == OUTPUT_CSV;
	char columns[16];
	AUTO(table_release) struct table table = {.columns = columns};
	AUTO(buffer_release) struct buffer text = {0};

	(void)snprintf(columns, sizeof(columns), "%s%s%s", output->has_intervals ? "n" : "",
	               splits[split].columns, is_csv ? "tnnttttttt" : "tnnt");
	if (output->has_intervals)
		table_add(&table, "time");
	if (splits[split].headings)
		table_add_headings(&table, splits[split].headings);
	table_add_headings(&table,
	                   is_csv ? "event,value,running_share,supported,reason,unit,scaled,"
	                            "partial,user_only,derived"
	                          : "event,value,running,");
	(is_csv ? add_csv_rows : add_table_rows)(output, &table, tally, at);
	table_put(&table, output->format, &text);
	out->failed |= text.failed;
	if (!text.failed)
		buffer_puts(out, output->has_begun && (is_csv || at != TOTAL)
		                         ? strchr(text.data, '\n') + 1
		                         : text.data);
}

void stat_put_interval(struct stat_output *output, const struct tally *tally, int64_t at,
                       struct buffer *out)
{
	AUTO(buffer_release) struct buffer object = {0};

	if (output->format == OUTPUT_JSON) {
		json_open(&object, NULL, '{');
		json_time(&object, "time", wall_now());
		put_json_tally(output->counting->target.split, tally, &object);
		json_close(&object, '}');
		buffer_printf(out, "%s%s\n", output->has_begun ? "," : "{\"intervals\":[\n",
		              buffer_text(&object));
		out->failed |= object.failed;
	} else {
		put_text(output, tally, at, out);
	}
	output->has_begun = true;
}

static void put_json_totals(const struct stat_output *output, const struct tally *tally,
                            const struct buffer *warnings, struct buffer *out)
{
	if (output->has_begun)
		json_close(out, ']');
	else
		json_open(out, NULL, '{');
	put_json_tally(output->counting->target.split, tally, out);
	json_open(out, "warnings", '[');
	NAMES_FOREACH(warning, *warnings)
		json_string(out, NULL, warning);
	json_close(out, ']');
	json_close(out, '}');
	buffer_putc(out, '\n');
}

void stat_put_totals(struct stat_output *output, const struct tally *tally,
                     const struct buffer *warnings, struct buffer *out)
{
	if (output->format == OUTPUT_JSON) {
		put_json_totals(output, tally, warnings, out);
	} else if (output->format == OUTPUT_TABLE) {
		buffer_puts(out, output->has_begun ? "\n" : "");
		put_text(output, tally, TOTAL, out);
		buffer_printf(out, "\n%s elapsed\n", duration_text((double)tally->elapsed).text);
	} else if (!output->has_begun) {
		put_text(output, tally, TOTAL, out);
	}
}
