/* Ranges, matchers, and queries over a store of batches like the collector's. */
#include "unit.h"

#include "http/transfer.h"
#include "query/matcher.h"
#include "query/report.h"

#define START 1700000000LL
#define PERIOD (10 * NS_PER_MS)

static struct error err;
static char folder[] = "/tmp/flamewell-test-XXXXXX";
static struct store *store;

TEST(ranges_take_every_form)
{
	static const struct {
		const char *text;
		int64_t from, to; /* in ms after START */
	} cases[] = {
		{"15m", -900000, 0},
		{"now-1h30m..now-0.5s", -5400000, -500},
		{"1700000000.25..2023-11-14 22:14", 250, 40000},
		{"2023-11-14T23:13:20.5+01:00..2023-11-14T22:13:21Z", 500, 1000},
	};
	static const char *const wrong[] = {
		"",  "15",          "0s",          "now..now", "2023-02-30..now",
		"@", "@a:80%..20%", "@a:0%..101%", "999999y"};
	struct time_context context = {.now = START * NS_PER_SECOND};
	struct range range;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_ok(range_parse(cases[i].text, context, &range, &err));
		assert_int_equal(range.time.from - context.now, cases[i].from * NS_PER_MS);
		assert_int_equal(range.time.to - context.now, cases[i].to * NS_PER_MS);
	}
	for (size_t i = 0; i < COUNT_OF(wrong); i++)
		assert_int_equal(range_parse(wrong[i], context, &range, &err), -EINVAL);
}

static const char *only_comm(const char *key, const void *comm)
{
	return strcmp(key, "comm") == 0 ? comm : "";
}

TEST(matchers_follow_prometheus)
{
	static const struct {
		const char *text;
		int result;
	} cases[] = {
		{"comm=web,1", -EINVAL},  {"{ comm = \"web,1\", }", 1}, {"comm=~web", 0},
		{"comm=~w|web.{1,2}", 1}, {"comm!~'.*1'", 0},           {"comm!=x,pod=", 1},
		{"comm=\"web", -EINVAL},  {"comm==web", -EINVAL},       {"", 1},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO(matchers_release) struct matchers where = {0};

		assert_int_equal(matchers_parse(cases[i].text, &where, &err)
		                         ?: matchers_hold(&where, only_comm, "web,1", &err),
		                 cases[i].result);
	}
}

/* A second with a sample in each of its 50 slots, from pids 1 and 2 in turn, and 3 more lost. */
static void put_window(enum batch_origin origin, int64_t start_ms)
{
	static const struct frame frames[] = {{"app", "", "", 0, FRAME_PROCESS},
	                                      {"[incomplete: depth]", "", "", 0, FRAME_INCOMPLETE},
	                                      {"_Z4worki", "app", "", 0, FRAME_NATIVE},
	                                      {"_Z4worki", "app", "a.h", 3, FRAME_INLINED},
	                                      {"sys", "", "", 0, FRAME_KERNEL}};
	AUTO(batch_freep) struct batch *batch = batch_new();
	struct series_key key = {.flags = SERIES_TIMED, .period = PERIOD};
	struct sample sample = {.count = 1, .value = PERIOD};

	batch->run[0] = batch->origin = origin;
	batch->sequence = start_ms;
	batch->start = START * NS_PER_SECOND + start_ms * NS_PER_MS;
	batch->end = batch->start + NS_PER_SECOND;
	key.type = batch_string(batch, "cpu");
	key.unit = batch_string(batch, "nanoseconds");
	key.labels = batch_labels(batch, (struct labels){"comm\0app", sizeof("comm\0app")});
	for (size_t i = 0; i < COUNT_OF(frames); i++)
		sample.stack = batch_push_frame(batch, sample.stack, &frames[i]);
	for (; sample.slot < 50; sample.slot++) {
		sample.thread =
			batch_thread(batch, 1 + sample.slot % 2, 9, sample.slot % 2 ? "b" : "a");
		batch_add_sample(batch, batch_series(batch, &key), &sample);
	}
	batch_add_note(batch, &(struct note_key){.topic = key.type, .is_loss = 1}, 3);
	assert_ok(store_put(store, batch, &err));
}

static struct extent extent_of(const char *range, const char *where)
{
	AUTO(report_release) struct report report = {0};

	assert_ok(query_report(store, &(struct query){.range = range, .where = where}, NULL, 0,
	                       &report, &err));
	return report.answer.sides[SIDE_NEW];
}

TEST(a_store_counts_each_time_once)
{
	put_window(ORIGIN_DAEMON, 0);
	put_window(ORIGIN_DAEMON, 1000);
	put_window(ORIGIN_DAEMON, 1000);
	assert_int_equal(extent_of("all", NULL).samples, 100);
	assert_int_equal(extent_of("all", "comm=other").lost, 6);
	assert_int_equal(extent_of("all", "pid=2").samples, 50);
	assert_int_equal(extent_of("1700000000.9..1700000001.2", NULL).samples, 15);
	put_window(ORIGIN_RECORD, 1500);
	assert_int_equal(extent_of("all", NULL).samples, 125);
	assert_int_equal(extent_of("all", NULL).covered, 2500 * NS_PER_MS);
	assert_int_equal(extent_of("@last:20%..80%", NULL).samples, 30);
}

TEST(collected_stacks_are_shown_by_their_rules)
{
	struct query query = {.range = "1700000010..1700000011"};
	AUTO(report_release) struct report report = {0};
	AUTO(answer_release) struct answer answer = {0};
	AUTO(buffer_release) struct buffer out = {0};
	const struct export_format *folded;

	put_window(ORIGIN_DAEMON, 10000);
	assert_ok(export_format_find("folded", &folded, &err));
	assert_ok(transfer_export(store, &query, folded, &answer, &out, &err));
	assert_string_equal(buffer_text(&out),
	                    "app;[incomplete: depth];work(int);work(int);sys_[k] 50\n");
	assert_ok(query_report(store, &query, "process,thread,function", 0, &report, &err));
	buffer_truncate(&out, 0);
	ARRAY_FOREACH(row, report.rows)
		buffer_printf(&out, "%s %d/%d,", row->name, (int)(row->self / PERIOD),
		              (int)(row->total / PERIOD));
	assert_string_equal(buffer_text(&out), "app 50/50,a 25/25,sys 25/25,work(int) 0/25,"
	                                       "b 25/25,sys 25/25,work(int) 0/25,");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ranges_take_every_form),
		cmocka_unit_test(matchers_follow_prometheus),
		cmocka_unit_test(a_store_counts_each_time_once),
		cmocka_unit_test(collected_stacks_are_shown_by_their_rules),
	};
	int failed;

	if (!mkdtemp(folder) || chdir(folder) < 0 ||
	    store_open("db", STORE_WRITE, &store, &err) < 0)
		return 1;
	failed = cmocka_run_group_tests(tests, NULL, NULL);
	store_close(store);
	return unlink("db") | unlink("db-wal") | unlink("db-shm") | rmdir(folder) | failed;
}
