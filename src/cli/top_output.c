#include <math.h>

#include "base/decimal.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/counter_text.h"
#include "cli/top_view.h"
#include "query/counters.h"

#define WIDTH 80
#define INDENT "      "
#define BAR_WIDTH 20
#define UNFITTED_PROCESSES 20
#define LEAST_PROCESSES 5

static double value_of(const struct gpu_reading *reading)
{
	return decimal_to_double(reading->value, metrics[reading->metric].scale);
}

static double percent_of_functions(const struct top_view *view, int64_t value)
{
	return 100 * share_of(value, answer_total(&view->functions.answer, SIDE_NEW));
}

/* Appends a phrase to a line of them, or starts the next line with it. */
static void put_phrase(struct buffer *out, const char *phrase)
{
	const char *line = strrchr(buffer_text(out), '\n');
	size_t used = line ? strlen(line + 1) : out->size;

	buffer_puts(out, !used ? INDENT : used + 2 + strlen(phrase) > WIDTH ? "\n" INDENT : "  ");
	text_put_printable(out, phrase);
}

static void put_bar(struct buffer *out, const char *title, double percent)
{
	buffer_printf(out, "%-5s [", title);
	for (int i = 0; i < BAR_WIDTH; i++)
		buffer_putc(out, percent * BAR_WIDTH >= 100 * i + 50 ? '|' : ' ');
	buffer_printf(out, "] %5.1f%%", percent);
}

static void put_memory(struct buffer *out, const char *title, int64_t used, int64_t total)
{
	put_bar(out, title, 100 * share_of(used, total));
	buffer_printf(out, "  %s of %s\n", size_text((double)used).text,
	              size_text((double)total).text);
}

static void put_system(const struct system_use *system, struct buffer *out)
{
	put_bar(out, "CPU", system->cpus.items[0].percent);
	buffer_putc(out, '\n');
	for (size_t i = 1; i < system->cpus.count; i++) {
		const struct cpu_use *cpu = &system->cpus.items[i];
		/* With many CPUs, clocks would crowd out all else. */
		bool with_clock = cpu->hertz && system->cpus.count <= 17;
		char phrase[96];

		(void)snprintf(phrase, sizeof(phrase), "%d:%3.0f%%%s%s", cpu->number, cpu->percent,
		               with_clock ? " " : "",
		               with_clock ? counter_text((double)cpu->hertz, "hertz").text : "");
		put_phrase(out, phrase);
	}
	buffer_putc(out, '\n');
	put_memory(out, "Mem", system->memory_used, system->memory_total);
	put_memory(out, "Swap", system->swap_used, system->swap_total);
}

static void put_reading(const struct gpu_readings *readings, const struct gpu_reading *reading,
                        struct buffer *out)
{
	AUTO(buffer_release) struct buffer phrase = {0};
	struct gpu_reading like = *reading;
	const struct gpu_reading *total;

	if (reading->pid || reading->metric == METRIC_AWAKE || reading->metric == METRIC_BUSY ||
	    reading->metric == METRIC_MEMORY_TOTAL)
		return;
	buffer_printf(&phrase, "%s%s %s", reading->part,
	              reading->metric == METRIC_MEMORY_BUSY ? "memory busy"
	              : reading->metric == METRIC_ACTIVE    ? " active"
	                                                    : "",
	              counter_text(value_of(reading), metrics[reading->metric].unit).text);
	like.metric = METRIC_MEMORY_TOTAL;
	if (reading->metric == METRIC_MEMORY_USED && (total = readings_find(readings, &like)))
		buffer_printf(&phrase, " of %s", size_text(value_of(total)).text);
	put_phrase(out, buffer_text(&phrase));
}

/* For a driver with no figure of its own: the highest sum over the processes of one engine. */
static int64_t busy_by_processes(const struct gpu_readings *readings, const char *gpu)
{
	AUTO(array_release) struct gpu_readings sums = {0};

	ARRAY_FOREACH(reading, readings->all) {
		struct gpu_reading like = *reading, *sum;

		if (reading->metric != METRIC_PROCESS_BUSY)
			continue;
		like.pid = 0;
		sum = readings_find(&sums, &like);
		if (sum)
			sum->value = MIN(sum->value + like.value, SHARE_WHOLE);
		else
			(void)ARRAY_PUSH(sums.all, like);
	}
	return readings_highest(&sums, METRIC_PROCESS_BUSY, gpu);
}

static void put_gpu_heading(const struct gpu_readings *readings, const char *gpu,
                            struct buffer *out)
{
	int64_t own = readings_highest(readings, METRIC_BUSY, gpu);
	int64_t busy = own >= 0 ? own : busy_by_processes(readings, gpu);

	if (busy >= 0)
		put_bar(out, "GPU", (double)busy / SHARE_PERCENT);
	else
		buffer_puts(out, *gpu ? "GPU " : "Rails");
	buffer_puts(out, *gpu ? "  " : "");
	text_put_printable(out, gpu);
	if (own < 0 && busy >= 0)
		buffer_puts(out, " (the sum of the processes seen)");
	buffer_puts(out, readings_highest(readings, METRIC_AWAKE, gpu) == 0 ? " asleep\n" : "\n");
}

static void end_line(struct buffer *out)
{
	if (out->size && out->data[out->size - 1] != '\n')
		buffer_putc(out, '\n');
}

static void put_gpus(const struct top_view *view, struct buffer *out)
{
	const char *gpu = NULL;

	ARRAY_FOREACH(reading, view->gpu.all) {
		if (!gpu || !text_equal(gpu, reading->gpu)) {
			gpu = reading->gpu;
			end_line(out);
			put_gpu_heading(&view->gpu, gpu, out);
		}
		put_reading(&view->gpu, reading, out);
	}
	end_line(out);
	if (!gpu)
		buffer_puts(out, "GPU   none found\n");
	else if (view->stored_until)
		buffer_printf(out, INDENT "as the daemon stored them %lld s ago\n",
		              (view->time - view->stored_until) / NS_PER_SECOND);
	else if (*view->meter.nvml.problem)
		buffer_printf(out, INDENT "%s\n", view->meter.nvml.problem);
}

static void put_processes(const struct system_use *system, size_t most, struct buffer *out)
{
	AUTO(table_release) struct table table = {.columns = "nnnntnt"};

	table_add_headings(&table, "pid,cpu,memory,gpu,engine,gpu memory,name");
	for (size_t i = 0; i < MIN(system->processes.count, most); i++) {
		const struct process_use *process = &system->processes.items[i];

		table_add(&table, "%7d", process->pid);
		table_add(&table, "%6.1f%%", process->percent);
		table_add(&table, "%9s", size_text((double)process->resident).text);
		table_add(&table, "%6s",
		          process->gpu_percent < 0
		                  ? "-"
		                  : counter_text(process->gpu_percent, "percent").text);
		table_add(&table, "%s", process->engine);
		table_add(&table, "%s",
		          process->gpu_memory < 0 ? "-"
		                                  : size_text((double)process->gpu_memory).text);
		table_add(&table, "%s", process->comm);
	}
	buffer_putc(out, '\n');
	table_put(&table, OUTPUT_TABLE, out);
}

static void put_functions(const struct top_view *view, size_t most, struct buffer *out)
{
	AUTO(table_release) struct table table = {.columns = "ntt"};

	table_add_headings(&table, "self,image,hottest functions of the last minute");
	for (size_t i = 0; i < most; i++) {
		const struct report_row *row = &view->functions.rows.items[i];

		table_add(&table, "%6.1f%%", percent_of_functions(view, row->self));
		table_add(&table, "%s", row->image);
		table_add(&table, "%s", row->name);
	}
	buffer_putc(out, '\n');
	table_put(&table, OUTPUT_TABLE, out);
}

void top_put_table(const struct top_view *view, size_t lines, struct buffer *out)
{
	size_t functions = 0, processes = UNFITTED_PROCESSES, heading_lines = 2;

	while (functions < view->functions.rows.count && view->functions.rows.items[functions].self)
		functions++;
	put_system(&view->system, out);
	put_gpus(view, out);
	if (lines) {
		for (size_t at = 0; at < out->size; at++)
			lines -= lines && out->data[at] == '\n';
		lines -= MIN(lines, heading_lines);
		functions = lines > LEAST_PROCESSES + heading_lines ? MIN(functions, lines / 3) : 0;
		processes = lines - (functions ? functions + heading_lines : 0);
	}
	put_processes(&view->system, processes, out);
	if (functions)
		put_functions(view, functions, out);
}

/* CSV and JSON give the same flat list of figures. */
struct figures {
	void (*put)(struct figures *figures, const char *name, const char *unit, double value);
	struct buffer labels;
	struct short_text time;
	struct table *table;
	struct buffer *out;
};

static void label_by_number(struct figures *figures, const char *key, int number)
{
	char text[16];

	(void)snprintf(text, sizeof(text), "%d", number);
	buffer_truncate(&figures->labels, 0);
	labels_set(&figures->labels, key, number < 0 ? NULL : text);
}

static void list_system(const struct system_use *system, struct figures *figures)
{
	figures->put(figures, "memory-used", "bytes", (double)system->memory_used);
	figures->put(figures, "memory-total", "bytes", (double)system->memory_total);
	figures->put(figures, "swap-used", "bytes", (double)system->swap_used);
	figures->put(figures, "swap-total", "bytes", (double)system->swap_total);
	ARRAY_FOREACH(cpu, system->cpus) {
		label_by_number(figures, "cpu", cpu->number);
		figures->put(figures, "cpu-busy", "percent", cpu->percent);
		if (cpu->hertz)
			figures->put(figures, "cpu-clock", "hertz", (double)cpu->hertz);
	}
	ARRAY_FOREACH(process, system->processes) {
		label_by_number(figures, "pid", process->pid);
		labels_set(&figures->labels, "comm", process->comm);
		figures->put(figures, "process-cpu-busy", "percent", process->percent);
		figures->put(figures, "process-memory", "bytes", (double)process->resident);
	}
}

static void list_figures(const struct top_view *view, struct figures *figures)
{
	list_system(&view->system, figures);
	ARRAY_FOREACH(reading, view->gpu.all) {
		buffer_truncate(&figures->labels, 0);
		reading_set_labels(reading, &figures->labels);
		figures->put(figures, metrics[reading->metric].name, metrics[reading->metric].unit,
		             value_of(reading));
	}
	ARRAY_FOREACH(row, view->functions.rows) {
		buffer_truncate(&figures->labels, 0);
		labels_set(&figures->labels, "function", row->name);
		labels_set(&figures->labels, "image", row->image);
		if (row->self)
			figures->put(figures, "function-self", "percent",
			             percent_of_functions(view, row->self));
	}
	figures->out->failed |= figures->labels.failed;
	buffer_release(&figures->labels);
}

static void put_csv_row(struct figures *figures, const char *name, const char *unit, double value)
{
	table_add(figures->table, "%s", figures->time.text);
	table_add(figures->table, "%s", name);
	table_add(figures->table, "%.15g", round(value * 1000) / 1000);
	table_add(figures->table, "%s", unit);
	table_add_labels(figures->table, labels_in(&figures->labels));
}

void top_put_csv(const struct top_view *view, bool with_headings, struct buffer *out)
{
	AUTO(table_release) struct table table = {.columns = "ttntt"};
	struct figures figures = {.put = put_csv_row, .table = &table, .out = out};

	figures.time = time_text(view->time / NS_PER_MS * NS_PER_MS);
	if (with_headings)
		table_add_headings(&table, "time,name,value,unit,labels");
	list_figures(view, &figures);
	table_put(&table, OUTPUT_CSV, out);
}

static void put_json_row(struct figures *figures, const char *name, const char *unit, double value)
{
	json_open(figures->out, NULL, '{');
	json_string(figures->out, "name", name);
	json_real(figures->out, "value", round(value * 1000) / 1000);
	json_string(figures->out, "unit", unit);
	counter_labels_put_json(labels_in(&figures->labels), figures->out);
	json_close(figures->out, '}');
}

void top_put_json(const struct top_view *view, struct buffer *out)
{
	json_open(out, NULL, '{');
	json_time(out, "time", view->time);
	json_string(out, "gpu_source", view->stored_until ? "daemon" : "direct");
	json_time(out, "gpu_time", view->stored_until ?: view->time);
	json_open(out, "rows", '[');
	list_figures(view, &(struct figures){.put = put_json_row, .out = out});
	json_close(out, ']');
	json_close(out, '}');
	buffer_putc(out, '\n');
}
