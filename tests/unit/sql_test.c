/* Sums through SQL against those of the other queries, before and after rollups and expiry. */
#include "unit.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "query/counters.h"
#include "query/report.h"
#include "query/spans.h"
#include "sql/statement.h"

#define START (1700006400 * NS_PER_SECOND) /* a midnight */
#define WINDOW (10 * NS_PER_SECOND)
#define STEP (25 * NS_PER_MINUTE)
#define STEPS 180
#define END (START + STEPS * STEP)
#define PERIOD (10 * NS_PER_MS)

static struct error err;
static char folder[] = "/tmp/flamewell-test-XXXXXX", path[64];
static struct store *store;
static uint64_t seed = 5;

static uint32_t random_stack(struct batch *batch)
{
	static const struct frame frames[] = {
		{"_ZN3app4workEi", "app", "work.cc", 7, FRAME_NATIVE},
		{"_ZN3app4workEi", "app", "work.h", 3, FRAME_INLINED},
		{"main", "app", "main.c", 1, FRAME_NATIVE},
		{"main", "lib.so", "", 0, FRAME_NATIVE},
		{"read", "", "", 0, FRAME_KERNEL},
	};
	uint32_t stack = batch_push_frame(batch, 0, &(struct frame){"app", .kind = FRAME_PROCESS});

	for (uint64_t depth = 1 + random_below(&seed, 4); depth; depth--)
		stack = batch_push_frame(batch, stack,
		                         &frames[random_below(&seed, COUNT_OF(frames))]);
	return stack;
}

static struct batch *new_window(enum batch_origin origin, const char *host, int64_t start)
{
	struct batch *batch = batch_new();
	AUTO(buffer_release) struct buffer set = {0};
	uint32_t labels, thread = batch_thread(batch, 41, 42, "worker"), group;
	uint32_t unit = batch_string(batch, "nanoseconds");

	assert_ok(run_id_generate(batch->run, &err));
	batch->origin = origin;
	batch->start = start;
	batch->end = start + WINDOW;
	batch->host = batch_string(batch, host);
	batch->span_limit = 2;
	labels_set(&set, "comm", "app");
	labels_set(&set, "host", host);
	labels = batch_labels(batch, labels_in(&set));
	group = batch_span_group(batch,
	                         &(struct span_key){batch_string(batch, "gpu"),
	                                            batch_string(batch, "gfx"), labels, thread});
	for (int i = 0; i < 12; i++) {
		struct series_key key = {batch_string(batch, i % 3 ? "cpu" : "gpu"),
		                         unit,
		                         labels,
		                         0,
		                         i % 3 ? SERIES_TIMED : 0,
		                         PERIOD};
		int64_t at = start + (int64_t)random_below(&seed, WINDOW - NS_PER_SECOND);
		struct source_line line = {.line = 100 + i % 2};

		batch_add_sample(batch, batch_series(batch, &key),
		                 &(struct sample){random_stack(batch),
		                                  i % 3 ? batch_slot(batch, at) : 0, thread,
		                                  batch_lines(batch, &line, 1), 1, PERIOD + i});
		if (i < 5)
			batch_add_span(
				batch, group,
				&(struct span){.start = at, .duration = 1000 + i, .wait = i});
	}
	batch_trim_spans(batch);
	batch_add_point(batch,
	                batch_counter(batch, &(struct counter_key){batch_string(batch, "busy"),
	                                                           batch_string(batch, "percent"),
	                                                           labels, 1}),
	                start, (int64_t)random_below(&seed, 1000));
	batch_add_note(batch,
	               &(struct note_key){batch_string(batch, "cpu"), labels,
	                                  batch_string(batch, "ring-full"), 0, 1},
	               3);
	return batch;
}

static int fill_store(void **state)
{
	AUTO(batch_freep)
	struct batch *recording = new_window(ORIGIN_RECORD, "a", START + WINDOW / 2);
	struct run run = {.origin = ORIGIN_RECORD,
	                  .start = recording->start,
	                  .end = recording->end,
	                  .save.name = "job"};

	(void)state;
	(void)snprintf(path, sizeof(path), "%s/db", mkdtemp(folder));
	assert_ok(store_open(path, STORE_WRITE, &store, &err));
	for (int i = 0; i < 2 * STEPS; i++) {
		AUTO(batch_freep)
		struct batch *batch =
			new_window(ORIGIN_DAEMON, i % 2 ? "a" : "b", START + i / 2 * STEP);

		assert_ok(store_put(store, batch, &err));
	}
	memcpy(run.id, recording->run, RUN_ID_SIZE);
	return store_finish_run(store, &run, &recording, 1, &err);
}

static int remove_store(void **state)
{
	static const char *const suffixes[] = {"", "-wal", "-shm"};
	char name[80];

	(void)state;
	store_close(store);
	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		(void)snprintf(name, sizeof(name), "%s%s", path, suffixes[i]);
		(void)unlink(name);
	}
	return rmdir(folder);
}

/* The cells of the rows, with spaces between. It lasts until the next call. */
static const char *ask(const char *range, const char *format, ...)
{
	static char text[4096];
	AUTO(sql_result_release) struct sql_result result = {0};
	AUTO(buffer_release) struct buffer cells = {0};
	const char *cell;
	va_list args;

	va_start(args, format);
	(void)vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	assert_ok(sql_run(store, &(struct query){.range = range, .time.now = END}, text,
	                  (struct sql_limits){64 * MIB, MIB, MIB}, &result, &err));
	cell = result.cells.data;
	for (size_t i = 0; i < result.column_count * (result.row_count + 1); i++) {
		if (i >= result.column_count)
			buffer_printf(&cells, "%s%s", cells.size ? " " : "", cell + 1);
		cell = sql_next_cell(cell);
	}
	text_copy(text, sizeof(text), buffer_text(&cells));
	return text;
}

#define NUMBER(...) strtoll(ask(__VA_ARGS__), NULL, 10)

static void compare_with_report(const char *range, const char *type, bool exact)
{
	struct query query = {.range = range, .type = type, .exact = exact, .time.now = END};
	AUTO(report_release) struct report report = {0};
	AUTO(buffer_release) struct buffer rows = {0};

	assert_ok(query_report(store, &query, NULL, 0, &report, &err));
	assert_int_equal(NUMBER(range, "SELECT sum(value) FROM samples WHERE type = '%s'", type),
	                 answer_total(&report.answer, SIDE_NEW));
	assert_int_equal(NUMBER(range, "SELECT sum(count) FROM stacks WHERE type = '%s'", type),
	                 report.answer.sides[SIDE_NEW].samples);
	assert_int_equal(
		NUMBER(range, "SELECT sum(count) FROM notes WHERE is_loss AND topic = '%s'", type),
		report.answer.sides[SIDE_NEW].lost);
	ARRAY_FOREACH(row, report.rows)
		buffer_printf(&rows, "%s%s %s %" PRId64 " %" PRId64, rows.size ? " " : "",
		              row->name, row->image, row->self, row->total);
	assert_string_equal(
		ask(range,
	            "SELECT function, image, sum(self), sum(total) FROM functions WHERE "
	            "type = '%s' GROUP BY 1, 2 ORDER BY 3 DESC, 4 DESC, 1, 2",
	            type),
		buffer_text(&rows));
}

static void compare_with_spans(const char *range, bool exact)
{
	struct query query = {.range = range, .exact = exact, .time.now = END};
	AUTO(spans_release) struct spans spans = {0};

	assert_ok(query_spans(store, &query, &(struct span_query){.summary = true}, &spans, &err));
	assert_int_equal(NUMBER(range, "SELECT sum(total) FROM span_sums"),
	                 answer_total(&spans.answer, SIDE_NEW));
	assert_int_equal(NUMBER(range, "SELECT sum(calls) FROM span_sums"),
	                 spans.answer.sides[SIDE_NEW].samples);
}

static void compare_with_counters(const char *range)
{
	struct query query = {.range = range, .where = "host=b", .time.now = END};
	AUTO(counter_table_release) struct counter_table table = {0};
	const char *mean = ask(
		range, "SELECT total(value * count) / sum(count) FROM counters WHERE host = 'b'");

	assert_ok(query_counters(store, &query, NULL, 0, &table, &err));
	assert_true(fabs(strtod(mean, NULL) - counter_mean(table.series.items[0].all)) < 0.1);
}

static void compare_all(void)
{
	static const char *const ranges[] = {"all", "@job", "@job:20%..70%"};

	for (size_t i = 0; i < COUNT_OF(ranges); i++) {
		compare_with_report(ranges[i], "cpu", false);
		compare_with_report(ranges[i], "gpu", false);
		compare_with_spans(ranges[i], false);
	}
	compare_with_counters("all");
}

/* Within a window, or just outside one. */
static int64_t random_time(void)
{
	return START + (int64_t)(random_below(&seed, 4) ? random_below(&seed, STEPS) : 0) * STEP +
	       (int64_t)random_below(&seed, 20000) * NS_PER_MS;
}

/* A "+" before a column keeps SQLite from passing the comparison to the view. */
static void compare_narrowed_with_filtered(void)
{
	static const char *const views[] = {"samples",   "stacks",   "functions", "spans",
	                                    "span_sums", "counters", "notes"};
	static const char *const conditions[] = {
		"%1$stime >= %2$" PRId64 " AND %1$stime < %3$" PRId64,
		"%1$stime BETWEEN %2$" PRId64 ".0 AND %3$" PRId64 ".0 AND %1$shost = 'a'",
		"%1$stime <= %2$" PRId64 " OR %1$stime > %3$" PRId64 " OR %1$shost = 'b'",
		"%1$stime < %2$" PRId64 " AND %1$shost = 'A' COLLATE NOCASE AND %3$" PRId64,
	};

	for (size_t i = 0; i < COUNT_OF(views) * COUNT_OF(conditions); i++) {
		int64_t a = random_time(), b = random_time();
		char range[80], narrowed[200], filtered[200];
		const char *format = conditions[i % COUNT_OF(conditions)];
		const char *view = views[i / COUNT_OF(conditions)];

		(void)snprintf(range, sizeof(range), "%s..now",
		               time_text(MIN(a, b) + NS_PER_SECOND).text);
		(void)snprintf(narrowed, sizeof(narrowed), format, "", MIN(a, b), MAX(a, b));
		(void)snprintf(filtered, sizeof(filtered), format, "+", MIN(a, b), MAX(a, b));
		assert_int_equal(NUMBER(i % 3 ? NULL : range, "SELECT count(*) FROM %s WHERE %s",
		                        view, narrowed),
		                 NUMBER(i % 3 ? NULL : range, "SELECT count(*) FROM %s WHERE %s",
		                        view, filtered));
	}
}

TEST(rows_say_who_ran_what)
{
	assert_string_equal(ask("@job",
	                        "SELECT DISTINCT resolution, unit, host, comm, pid, tid, thread, "
	                        "labels, until - time, image, file, line FROM samples WHERE type "
	                        "= 'cpu' AND function = 'main' AND image = 'app' ORDER BY line "
	                        "LIMIT 1"),
	                    "raw nanoseconds a app 41 42 worker {\"host\":\"a\",\"comm\":\"app\"} "
	                    "20000000 app main.c 100");
	assert_string_equal(
		ask(NULL, "SELECT DISTINCT f.function, kind, f.file, f.line FROM stacks s, "
	                  "frames(s.stack_id) f WHERE f.function LIKE 'app%%' ORDER BY kind"),
		"app::work(int) inlined work.h 3 app::work(int) native work.cc 7 app process  ");
	assert_int_equal(NUMBER(NULL,
	                        "SELECT count(*) FROM stacks s WHERE stack != (SELECT group_concat("
	                        "function || iif(kind = 'kernel', '_[k]', ''), ';') FROM "
	                        "frames(s.stack_id))"),
	                 0);
	assert_string_equal(
		ask("@job", "SELECT duration, wait, time - start FROM spans ORDER BY 1"),
		"1003 3 1003 1004 4 1004");
	assert_string_equal(ask("@job", "SELECT calls, total, min, max FROM span_sums"),
	                    "5 5010 1000 1004");
}

TEST(raw_sums_are_those_of_other_queries)
{
	compare_all();
	for (int i = 0; i < 20; i++) {
		int64_t a = random_time(), b = random_time();
		char range[100];

		(void)snprintf(range, sizeof(range), "%s..%s", time_text(MIN(a, b)).text,
		               time_text(MAX(a, b) + 1).text);
		compare_with_report(range, i % 2 ? "cpu" : "gpu", true);
		compare_with_spans(range, true);
	}
	compare_narrowed_with_filtered();
}

static void maintain(const char *retention)
{
	struct store_limits limits = {.max_bytes = DEFAULT_MAX_DISK};
	int status;

	assert_ok(retention_parse(retention, &limits, &err));
	assert_ok(store_set_limits(store, &limits, &err));
	do
		assert_ok(status = store_maintain(store, END, END, &err));
	while (status);
}

TEST(rollups_and_expiry_change_no_sum)
{
	static const char total[] = "SELECT sum(value) FROM samples WHERE host = 'b'";
	static const char tiers[] = "SELECT DISTINCT resolution FROM stacks ORDER BY 1";
	int64_t before = NUMBER(NULL, total);

	maintain("raw=1y,5m=1y,1h=1y,1d=1y");
	assert_string_equal(ask(NULL, tiers), "raw");
	assert_int_equal(NUMBER(NULL, total), before);
	compare_all();
	maintain("raw=2h,5m=10h,1h=30h,1d=1y");
	assert_string_equal(ask(NULL, tiers), "1d 1h 5m raw");
	assert_int_equal(NUMBER(NULL, total), before);
	compare_all();
	compare_narrowed_with_filtered();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_say_who_ran_what),
		cmocka_unit_test(raw_sums_are_those_of_other_queries),
		cmocka_unit_test(rollups_and_expiry_change_no_sum),
	};

	return cmocka_run_group_tests(tests, fill_store, remove_store);
}
