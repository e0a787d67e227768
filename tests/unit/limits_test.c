/* Retention, the disk limit, snapshots, and bounds under churn. */
#include "unit.h"

#include <sys/stat.h>

#include "history.h"
#include "query/report.h"
#include "query/save.h"

#define LIMIT ((int64_t)MIB)

static const struct query everything = {.range = "all"};
static struct error err;

TEST(a_retention_is_one_duration_or_one_for_each_tier)
{
	static const struct {
		const char *text;
		int64_t hours[TIER_COUNT];
	} cases[] = {
		{NULL, {24, 168, 1440, 17520}},
		{"3d", {24, 72, 72, 72}},
		{"1h", {1, 1, 1, 1}},
		{"raw=6h, 1h=2d", {6, 48, 48, 17520}},
		{"raw=30d", {720, 720, 1440, 17520}},
	};
	static const char *const wrong[] = {"", "0s", "30", "2m=1d", "raw=", "raw=1h,,", "=1h"};
	struct store_limits limits;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_ok(retention_parse(cases[i].text, &limits, &err));
		for (int tier = 0; tier < TIER_COUNT; tier++)
			assert_int_equal(limits.keep[tier], cases[i].hours[tier] * NS_PER_HOUR);
	}
	for (size_t i = 0; i < COUNT_OF(wrong); i++)
		assert_int_equal(retention_parse(wrong[i], &limits, &err), -EINVAL);
}

static int64_t bytes_on_disk(const struct test_store *test)
{
	static const char *const suffixes[] = {"", "-wal", "-shm"};
	struct stat status;
	int64_t bytes = 0;
	char path[80];

	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		(void)snprintf(path, sizeof(path), "%s%s", test->path, suffixes[i]);
		bytes += stat(path, &status) == 0 ? status.st_size : 0;
	}
	return bytes;
}

static struct window_shape nth(int64_t sequence, int64_t step, size_t samples, size_t functions)
{
	return (struct window_shape){
		EPOCH + sequence * step, WINDOW, sequence, ORIGIN_DAEMON, 0, samples, functions};
}

static void open_limited(struct test_store *test)
{
	test_store_open(test);
	set_limits(test->store, NULL, LIMIT);
}

TEST(the_disk_limit_drops_the_finest_old_data_first)
{
	AUTO(test_store_remove) struct test_store test;
	struct store_usage usage;
	int64_t expected = 0;

	open_limited(&test);
	for (int i = 0; i < 400; i++) {
		struct window_shape shape = nth(i, NS_PER_MINUTE, 200, 3);

		put_random_window(test.store, shape);
		assert_true(bytes_on_disk(&test) <= LIMIT);
		expected += total_of(
			test.store,
			(struct query){.range =
		                               range_text(shape.start, shape.start + WINDOW).text});
		maintain_fully(test.store, shape.start + WINDOW);
		assert_true(bytes_on_disk(&test) <= LIMIT);
	}
	assert_ok(store_measure(test.store, &usage, &err));
	assert_in_range(usage.tiers[TIER_RAW].blocks, 1, 200);
	assert_true(usage.tiers[TIER_RAW].time.from > usage.tiers[TIER_MINUTES].time.from);
	assert_int_equal(usage.tiers[TIER_RAW].time.to,
	                 nth(399, NS_PER_MINUTE, 0, 0).start + WINDOW);
	assert_int_equal(total_of(test.store, everything), expected);
}

TEST(a_lower_limit_rolls_up_before_it_deletes_and_shrinks_the_file)
{
	AUTO(test_store_remove) struct test_store test;
	int64_t expected;

	test_store_open(&test);
	for (int i = 0; i < 500; i++)
		put_random_window(test.store, nth(i, WINDOW, 300, 3));
	expected = total_of(test.store, everything);
	assert_true(bytes_on_disk(&test) > 2 * LIMIT);
	set_limits(test.store, NULL, LIMIT);
	maintain_fully(test.store, EPOCH + 2 * NS_PER_HOUR);
	assert_true(bytes_on_disk(&test) <= LIMIT);
	assert_int_equal(total_of(test.store, everything), expected);
}

TEST(a_snapshot_outlives_every_limit_and_too_large_a_one_is_refused)
{
	AUTO(test_store_remove) struct test_store test;
	struct query start = {.range = "all", .where = "{comm=db}"}, saved = {.range = "@start"};
	AUTO_FREE char *before = NULL, *after = NULL;

	open_limited(&test);
	for (int i = 0; i < 5; i++)
		put_random_window(test.store, nth(i, WINDOW, 300, 50));
	before = report_text(test.store, start, "thread,function", NULL);
	assert_ok(query_save_snapshot(test.store, &start, &(struct save){"start"}, &err));
	/* With no upkeep at all, writers keep the limit by themselves. */
	for (int i = 5; i < 200; i++) {
		put_random_window(test.store, nth(i, WINDOW, 500, 50));
		assert_true(bytes_on_disk(&test) <= LIMIT);
	}
	assert_int_equal(store_save_current(test.store, &(struct save){"all"}, &err), -ENOSPC);
	assert_non_null(strstr(err.message, "--max-disk"));
	set_limits(test.store, "1s", LIMIT);
	maintain_fully(test.store, EPOCH + NS_PER_DAY);
	after = report_text(test.store, saved, "thread,function", NULL);
	assert_string_equal(after, before);
	assert_int_equal(test_store_sql(&test, "SELECT count(*) FROM block"), 5);
}

/* Yields the status of the last write. */
static int record_windows(struct store *store, int count)
{
	int status = 0;

	for (int i = 0; i < count && status == 0; i++) {
		AUTO(batch_freep)
		struct batch *batch = random_window((struct window_shape){
			EPOCH + NS_PER_HOUR + i * WINDOW, WINDOW, i, ORIGIN_RECORD, 0, 500, 50});

		status = store_put(store, batch, &err);
	}
	return status;
}

TEST(a_long_recording_does_not_push_out_the_history)
{
	AUTO(test_store_remove) struct test_store test;
	struct range_text first_hour = range_text(EPOCH, EPOCH + NS_PER_HOUR);
	struct query history = {.range = first_hour.text};
	int64_t expected;

	open_limited(&test);
	for (int i = 0; i < 5; i++)
		put_random_window(test.store, nth(i, WINDOW, 300, 50));
	expected = total_of(test.store, history);
	assert_int_equal(record_windows(test.store, 200), -ENOSPC);
	assert_int_equal(total_of(test.store, history), expected);
}

TEST(a_recording_that_fills_the_limit_gives_way_to_the_daemon_and_says_so)
{
	AUTO(test_store_remove) struct test_store test;
	AUTO(report_release) struct report last = {0};

	test_store_open(&test);
	assert_int_equal(record_windows(test.store, 100), 0);
	assert_true(bytes_on_disk(&test) > LIMIT);
	set_limits(test.store, NULL, LIMIT);
	for (int i = 1000; i < 1005; i++) {
		struct window_shape shape = nth(i, WINDOW, 500, 50);
		struct range_text window = range_text(shape.start, shape.start + WINDOW);

		put_random_window(test.store, shape);
		maintain_fully(test.store, shape.start + WINDOW);
		assert_true(total_of(test.store, (struct query){.range = window.text}) > 0);
	}
	assert_true(bytes_on_disk(&test) <= LIMIT);
	assert_ok(
		query_report(test.store, &(struct query){.range = "@last"}, NULL, 0, &last, &err));
	assert_true(last.answer.partial);
}

TEST(a_pinned_window_is_not_counted_beside_the_rollup_that_holds_it)
{
	AUTO(test_store_remove) struct test_store test;
	int64_t first, both;

	test_store_open(&test);
	put_random_window(test.store, nth(0, WINDOW, 30, 5));
	first = total_of(test.store, everything);
	assert_ok(store_save_current(test.store, &(struct save){"first"}, &err));
	assert_int_equal(store_save_current(test.store, &(struct save){"none"}, &err), -ENODATA);
	put_random_window(test.store, nth(1, WINDOW, 30, 5));
	both = total_of(test.store, everything);
	assert_int_equal(total_of(test.store, (struct query){.range = "@current"}), both - first);
	set_limits(test.store, "1h=1s", DEFAULT_MAX_DISK);
	maintain_fully(test.store, EPOCH + 2 * NS_PER_DAY);
	assert_int_equal(total_of(test.store, everything), both);
	assert_int_equal(total_of(test.store, (struct query){.range = "@first"}), first);
	assert_ok(query_save_snapshot(test.store, &everything, &(struct save){"first", SAVE_APPEND},
	                              &err));
	assert_int_equal(total_of(test.store, (struct query){.range = "@first"}), both);
}

TEST(by_default_an_old_copy_and_recordings_do_not_age)
{
	AUTO(test_store_remove) struct test_store test;
	struct window_shape import = nth(-1000, NS_PER_DAY, 10, 5);

	test_store_open(&test);
	import.origin = ORIGIN_IMPORT;
	for (; import.host < 2; import.host++)
		put_random_window(test.store, import);
	for (int day = 0; day < 3; day++)
		put_random_window(test.store, nth(day, 20 * NS_PER_HOUR, 10, 5));
	set_limits(test.store, NULL, DEFAULT_MAX_DISK);
	maintain_fully(test.store, EPOCH + 5000 * NS_PER_DAY);
	assert_int_equal(test_store_sql(&test, "SELECT count(*) FROM block WHERE tier = 0"), 4);
}

/* Each sample is of a new process, in a new container, running a new JIT function. */
static void put_churn(struct store *store, int64_t sequence, size_t samples)
{
	AUTO(batch_freep) struct batch *batch = random_window(nth(sequence, WINDOW, 0, 0));
	struct series_key key = {.type = batch_string(batch, "cpu"), .period = 1};
	char name[64];

	key.unit = batch_string(batch, "nanoseconds");
	for (size_t i = 0; i < samples; i++) {
		uint32_t pid = sequence * samples + i;
		uint32_t stack = batch_push_frame(
			batch, 0, &(struct frame){"run", "node", .kind = FRAME_NATIVE});
		AUTO(buffer_release) struct buffer labels = {0};

		(void)snprintf(name, sizeof(name), "generated-%u", pid);
		labels_set(&labels, "comm", "node");
		labels_set(&labels, "container", name);
		key.labels = batch_labels(batch, labels_in(&labels));
		stack = batch_push_frame(batch, stack, &(struct frame){name, .kind = FRAME_JIT});
		batch_add_sample(
			batch, batch_series(batch, &key),
			&(struct sample){stack, 0, batch_thread(batch, pid, pid, name), 0, 1, 1});
	}
	assert_ok(store_put(store, batch, &err));
}

TEST(an_hour_of_100000_new_processes_and_names_leaves_a_bounded_rollup)
{
	AUTO(test_store_remove) struct test_store test;
	AUTO(report_release) struct report report = {0};
	struct store_usage usage;

	test_store_open(&test);
	for (int i = 0; i < 360; i++)
		put_churn(test.store, i, 280);
	set_limits(test.store, "5m=1s", DEFAULT_MAX_DISK);
	maintain_fully(test.store, EPOCH + 2 * NS_PER_HOUR);
	assert_ok(store_measure(test.store, &usage, &err));
	assert_in_range(usage.tiers[TIER_HOUR].bytes, 1, 100 * KIB);
	assert_in_range(test_store_sql(&test, "SELECT count(*) FROM frame"), 1, 40000);
	assert_in_range(test_store_sql(&test, "SELECT count(*) FROM label"), 1, 20010);
	assert_ok(query_report(test.store, &(struct query){.range = "all", .where = "comm=node"},
	                       NULL, 0, &report, &err));
	assert_int_equal(answer_total(&report.answer, SIDE_NEW), 360 * 280);
	assert_string_equal(ARRAY_LAST(report.rows).name, "run");
	assert_int_equal(ARRAY_LAST(report.rows).total, 360 * 280);
	assert_in_range(100 * answer_pruned_share(&report.answer), 79, 81);
	assert_int_equal(report.answer.warnings.count, 3); /* labels, functions and the loss */
}

TEST(names_that_never_repeat_keep_to_the_disk_limit)
{
	AUTO(test_store_remove) struct test_store test;
	AUTO_FREE char *latest = NULL;

	open_limited(&test);
	for (int i = 0; i < 200; i++) {
		put_churn(test.store, i, 100);
		maintain_fully(test.store, EPOCH + (i + 1) * WINDOW);
		assert_true(bytes_on_disk(&test) <= LIMIT);
	}
	latest = report_text(
		test.store,
		(struct query){.range =
	                               range_text(EPOCH + 197 * WINDOW, EPOCH + 200 * WINDOW).text},
		"function", NULL);
	assert_non_null(strstr(latest, "generated-19700 "));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_retention_is_one_duration_or_one_for_each_tier),
		cmocka_unit_test(the_disk_limit_drops_the_finest_old_data_first),
		cmocka_unit_test(a_lower_limit_rolls_up_before_it_deletes_and_shrinks_the_file),
		cmocka_unit_test(a_snapshot_outlives_every_limit_and_too_large_a_one_is_refused),
		cmocka_unit_test(a_long_recording_does_not_push_out_the_history),
		cmocka_unit_test(
			a_recording_that_fills_the_limit_gives_way_to_the_daemon_and_says_so),
		cmocka_unit_test(a_pinned_window_is_not_counted_beside_the_rollup_that_holds_it),
		cmocka_unit_test(by_default_an_old_copy_and_recordings_do_not_age),
		cmocka_unit_test(an_hour_of_100000_new_processes_and_names_leaves_a_bounded_rollup),
		cmocka_unit_test(names_that_never_repeat_keep_to_the_disk_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
