#include "cli/picture_output.h"

#include <math.h>

#include "cli/reading.h"

#define UNWATCHED "·"

static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
static const char *const shades[] = {" ", "░", "▒", "▓", "█"};

/* Only nothing gets the first step, so that a little is not mistaken for none. */
static size_t step_of(double value, double max, size_t steps)
{
	return value > 0
	               ? (size_t)fmin(ceil(value / max * (double)(steps - 1)), (double)(steps - 1))
	               : 0;
}

static int64_t bucket_start(const struct timeline *timeline, size_t bucket)
{
	return timeline->start + (int64_t)bucket * timeline->step;
}

static void put_timeline_csv(const struct timeline *timeline, struct buffer *out)
{
	bool estimated = answer_is_estimated(&timeline->answer);
	AUTO(table_release) struct table table = {.columns = estimated ? "ttnnn" : "ttnn"};

	table_add_headings(&table, estimated ? "time,name,value,covered,estimated"
	                                     : "time,name,value,covered");
	for (size_t i = 0; i < timeline->bucket_count; i++) {
		ARRAY_FOREACH(series, timeline->series) {
			table_add(&table, "%s", time_text(bucket_start(timeline, i)).text);
			table_add(&table, "%s", series->name);
			table_add(&table, "%.15g", series->values[i]);
			table_add(&table, "%.6g", timeline->covered[i]);
			if (estimated)
				table_add(&table, "true");
		}
	}
	table_put(&table, OUTPUT_CSV, out);
}

static void put_timeline_table(const struct timeline *timeline, struct buffer *out)
{
	const struct answer *answer = &timeline->answer;
	AUTO(table_release) struct table table = {.columns = "nntt"};
	AUTO(buffer_release) struct buffer picture = {0};
	double whole = 0, max = 0;

	put_extent(answer, SIDE_NEW, out);
	if (!answer->sides[SIDE_NEW].matched)
		return;
	ARRAY_FOREACH(series, timeline->series) {
		whole += series->total;
		for (size_t i = 0; i < timeline->bucket_count; i++)
			max = fmax(max, series->values[i]);
	}
	buffer_printf(
		out, "A column is %s, from %s; a full bar is %s; " UNWATCHED " was not watched\n\n",
		duration_text(timeline->step).text, time_text(timeline->start).text,
		value_text(max, answer->unit).text);
	table_add_headings(&table, "total %,total,over time,name");
	ARRAY_FOREACH(series, timeline->series) {
		buffer_truncate(&picture, 0);
		for (size_t i = 0; i < timeline->bucket_count; i++)
			buffer_puts(
				&picture,
				timeline->covered[i] == 0
					? UNWATCHED
					: bars[step_of(series->values[i], max, COUNT_OF(bars))]);
		table_add(&table, "%.1f%%", whole != 0 ? 100 * series->total / whole : 0);
		table_add(&table, "%s", value_text(series->total, answer->unit).text);
		table_add(&table, "|%s|", buffer_text(&picture));
		if (series->folded)
			table_add(&table, "[%zu more]", series->folded);
		else
			table_add(&table, "%s", series->name);
	}
	table_put(&table, OUTPUT_TABLE, out);
}

void timeline_render(const struct timeline *timeline, enum output_format format, struct buffer *out)
{
	if (format == OUTPUT_JSON) {
		timeline_put_json(timeline, out);
		buffer_putc(out, '\n');
	} else {
		(format == OUTPUT_CSV ? put_timeline_csv : put_timeline_table)(timeline, out);
	}
}

/* A day has millions of cells and no text in them, so they need no table. */
static void put_heatmap_csv(const struct heatmap *heatmap, struct buffer *out)
{
	bool estimated = answer_is_estimated(&heatmap->answer);

	buffer_puts(out, estimated ? "time,value,estimated\n" : "time,value\n");
	for (size_t cell = 0; cell < heatmap->seconds * CELLS_PER_SECOND; cell++)
		if (!isnan(heatmap->cells[cell]))
			buffer_printf(out, "%s,%.15g%s\n",
			              time_text(heatmap_cell_time(heatmap, cell).from).text,
			              heatmap->cells[cell], estimated ? ",true" : "");
}

/* Where a line holds several seconds it shows their largest cell, so that no spike is lost. */
static void put_heatmap_line(const struct heatmap *heatmap, size_t from, size_t to,
                             struct buffer *out)
{
	buffer_printf(out, "%s |", time_text(heatmap->start + (int64_t)from * NS_PER_SECOND).text);
	for (size_t i = 0; i < CELLS_PER_SECOND; i++) {
		double value = NAN;

		for (size_t second = from; second < to; second++)
			value = fmax(value, heatmap->cells[second * CELLS_PER_SECOND + i]);
		buffer_puts(out, isnan(value)
		                         ? UNWATCHED
		                         : shades[step_of(value, heatmap->max, COUNT_OF(shades))]);
	}
	buffer_puts(out, "|\n");
}

static void put_heatmap_table(const struct heatmap *heatmap, size_t max_lines, struct buffer *out)
{
	size_t per_line = max_lines ? (heatmap->seconds - 1) / max_lines + 1 : 1, busiest = 0;

	put_extent(&heatmap->answer, SIDE_NEW, out);
	if (heatmap->max == 0)
		return;
	buffer_puts(out, "A cell is 20 ms");
	if (per_line > 1)
		buffer_printf(out, ", the largest of a line's %zu seconds", per_line);
	buffer_printf(out, "; █ is up to %s; " UNWATCHED " was not watched\n\n%22s",
	              value_text(heatmap->max, heatmap->answer.unit).text, "");
	buffer_puts(out, "0         200       400       600       800 ms\n");
	for (size_t second = 0; second < heatmap->seconds; second += per_line)
		put_heatmap_line(heatmap, second, MIN(second + per_line, heatmap->seconds), out);
	while (heatmap->cells[busiest] != heatmap->max)
		busiest++;
	buffer_puts(out, "\nThe busiest cell: --range ");
	heatmap_put_range(heatmap, heatmap_cell_time(heatmap, busiest), out);
	buffer_puts(out, "\nThe same part of each second: --subsecond ");
	busiest = busiest % CELLS_PER_SECOND * SLOT_NS;
	buffer_printf(out, "%dms..%dms\n", (int)(busiest / NS_PER_MS),
	              (int)((busiest + SLOT_NS) / NS_PER_MS));
}

void heatmap_render(const struct heatmap *heatmap, size_t max_lines, enum output_format format,
                    struct buffer *out)
{
	if (format == OUTPUT_JSON) {
		heatmap_put_json(heatmap, out);
		buffer_putc(out, '\n');
	} else if (format == OUTPUT_CSV) {
		put_heatmap_csv(heatmap, out);
	} else {
		put_heatmap_table(heatmap, max_lines, out);
	}
}
