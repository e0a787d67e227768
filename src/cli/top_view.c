#include "cli/top_view.h"

#include <math.h>
#include <sys/utsname.h>

#include "base/decimal.h"
#include "base/saturating.h"
#include "base/text.h"
#include "query/counters.h"

/* An idle GPU is read rarely, and its figures stand meanwhile. */
#define KEEP_READINGS_NS (40 * NS_PER_SECOND)
#define KEEP_PROCESS_READINGS_NS (4 * NS_PER_SECOND)
#define DAEMON_LATENESS_NS (3 * NS_PER_SECOND)
#define DAEMON_SEARCH_NS (2 * NS_PER_MINUTE)
#define FUNCTIONS_INTERVAL_NS (5 * NS_PER_SECOND)
#define FUNCTIONS 10

/* The end of the latest window of counters, if a daemon on this host is still storing them. */
static int64_t daemon_stored_until(const struct top_view *view, const char *host)
{
	struct selection recent = {.time = {view->time - DAEMON_SEARCH_NS, view->time}};
	AUTO(block_list_release) struct block_list list = {0};
	struct error ignored;
	int64_t until = 0;

	if (!view->store || store_list_blocks(view->store, &recent, "", &list, &ignored) < 0)
		return 0;
	ARRAY_FOREACH(block, list.blocks) {
		/* A window may wait for its names for as long again as it lasted. */
		int64_t patience = 2 * (block->time.to - block->time.from) + DAEMON_LATENESS_NS;

		if (block->has_counters && block->origin == ORIGIN_DAEMON &&
		    text_equal(block->host, host) && view->time - block->time.to < patience)
			until = MAX(until, block->time.to);
	}
	return until;
}

static void add_stored(struct gpu_readings *readings, const struct counter_series *series)
{
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		const struct metric_info *info = &metrics[metric];
		struct gpu_reading *reading;

		if (!text_equal(series->name, info->name))
			continue;
		reading = readings_add(readings, metric, labels_get(series->labels, "gpu"),
		                       labels_get(series->labels, info->part_label ?: ""),
		                       llround(series->last * (double)power_of_ten(info->scale)));
		if (!reading)
			return;
		reading->time = series->last_time;
		if (metric != METRIC_PROCESS_BUSY && metric != METRIC_PROCESS_MEMORY)
			return;
		reading->pid = (pid_t)strtol(labels_get(series->labels, "pid"), NULL, 10);
		text_copy(reading->comm, sizeof(reading->comm), labels_get(series->labels, "comm"));
	}
}

static int read_stored(struct top_view *view, struct query query, int64_t until, struct error *err)
{
	AUTO(counter_table_release) struct counter_table table = {0};
	AUTO(array_release) struct gpu_readings stored = {0};
	char range[128];

	(void)snprintf(range, sizeof(range), "%s..%s", time_text(until - KEEP_READINGS_NS).text,
	               time_text(until).text);
	query.range = range;
	if (query_counters(view->store, &query, NULL, 0, &table, err) < 0)
		return err->code;
	ARRAY_FOREACH(series, table.series)
		add_stored(&stored, series);
	view->daemon_reads_gpus = stored.all.count;
	if (!view->daemon_reads_gpus)
		return 0;
	ARRAY_FREE(view->gpu.all);
	view->gpu = TAKE(stored, (struct gpu_readings){0});
	meter_release(&view->meter);
	view->meter = (struct gpu_meter){0};
	return 0;
}

static void read_directly(struct top_view *view)
{
	AUTO(array_release) struct gpu_readings round = {0};

	if (view->stored_until)
		view->gpu.all.count = 0;
	view->meter.root = "";
	meter_read(&view->meter, view->system.time, &round);
	ARRAY_FOREACH(reading, round.all) {
		struct gpu_reading *old = readings_find(&view->gpu, reading);

		if (old)
			*old = *reading;
		else
			(void)ARRAY_PUSH(view->gpu.all, *reading);
	}
}

static bool is_current(const struct gpu_readings *readings, const struct gpu_reading *reading,
                       int64_t now)
{
	struct gpu_reading like = {.metric = METRIC_AWAKE};
	const struct gpu_reading *awake;

	text_copy(like.gpu, sizeof(like.gpu), reading->gpu);
	awake = readings_find(readings, &like);
	/* The clock and the power of a GPU that has since gone to sleep are no longer true. */
	if (awake && !awake->value && !reading->pid && reading->time < awake->time)
		return false;
	return now - reading->time < (reading->pid ? KEEP_PROCESS_READINGS_NS : KEEP_READINGS_NS);
}

static int compare_readings(const void *a, const void *b)
{
	const struct gpu_reading *x = a, *y = b;

	return strcmp(x->gpu, y->gpu) ?: COMPARE(x->metric, y->metric) ?: COMPARE(x->pid, y->pid) ?: strcmp(x->part, y->part);
}

static void drop_stale(struct gpu_readings *readings, int64_t now)
{
	struct gpu_readings kept = {0};

	ARRAY_FOREACH(reading, readings->all)
		if (is_current(readings, reading, now))
			(void)ARRAY_PUSH(kept.all, *reading);
	ARRAY_SORT(kept.all, compare_readings);
	free(readings->all.items);
	*readings = kept;
}

static void charge_process(struct process_use *process, const struct gpu_readings *readings)
{
	ARRAY_FOREACH(reading, readings->all) {
		double percent = (double)reading->value / SHARE_PERCENT;

		if (reading->pid != process->pid || !text_equal(reading->comm, process->comm))
			continue;
		if (reading->metric == METRIC_PROCESS_MEMORY) {
			process->gpu_memory =
				saturating_add(MAX(process->gpu_memory, 0), reading->value);
		} else if (percent > process->gpu_percent) {
			process->gpu_percent = percent;
			text_copy(process->engine, sizeof(process->engine), reading->part);
		}
	}
}

static int compare_processes(const void *a, const void *b)
{
	const struct process_use *x = a, *y = b;

	return COMPARE(y->percent + MAX(y->gpu_percent, 0), x->percent + MAX(x->gpu_percent, 0))
	               ?: COMPARE(y->gpu_memory, x->gpu_memory) ?: COMPARE(y->resident, x->resident) ?: COMPARE(x->pid, y->pid);
}

static int read_functions(struct top_view *view, struct query query, struct error *err)
{
	if (!view->store ||
	    (view->functions_at && view->system.time - view->functions_at < FUNCTIONS_INTERVAL_NS))
		return 0;
	view->functions_at = view->system.time;
	report_release(&view->functions);
	view->functions = (struct report){0};
	query.range = "1m";
	query.type = "cpu";
	query.names = "short";
	return query_report(view->store, &query, NULL, FUNCTIONS, &view->functions, err);
}

int top_view_update(struct top_view *view, struct error *err)
{
	int status = system_use_update(&view->system);
	struct utsname system = {0};
	char where[sizeof(system.nodename) + 16];
	struct query query = {.where = where};
	int64_t until;

	if (status < 0)
		return error_set(err, status, "cannot read /proc (%s): is it mounted?",
		                 strerror(-status));
	(void)uname(&system);
	(void)snprintf(where, sizeof(where), "host=\"%s\"", system.nodename);
	query.time.now = view->time = wall_now();
	until = daemon_stored_until(view, system.nodename);
	if (until && until != view->tried_until && read_stored(view, query, until, err) < 0)
		return err->code;
	view->tried_until = until;
	until = view->daemon_reads_gpus ? until : 0;
	if (!until)
		read_directly(view);
	view->stored_until = until;
	drop_stale(&view->gpu, until ?: view->system.time);
	ARRAY_FOREACH(process, view->system.processes)
		charge_process(process, &view->gpu);
	ARRAY_SORT(view->system.processes, compare_processes);
	return read_functions(view, query, err);
}

void top_view_release(struct top_view *view)
{
	report_release(&view->functions);
	meter_release(&view->meter);
	ARRAY_FREE(view->gpu.all);
	system_use_release(&view->system);
	store_closep(&view->store);
}
