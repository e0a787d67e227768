/* Diffs over a daemon's store, where rollups stand in for windows and a type may be a level. */
#include "unit.h"

#include <math.h>
#include <unistd.h>

#include "query/diff.h"

#define START 1700006400LL /* a midnight */
#define HOUR 3600LL
#define HOURS 16
#define WINDOW 300

static struct error err;
static char folder[] = "/tmp/flamewell-test-XXXXXX", path[100];
static struct store *store;

static void add_series(struct batch *batch, const char *type, uint16_t flags, const int64_t *values)
{
	static const char *const names[] = {"hot", "rest"};
	struct series_key key = {.type = batch_string(batch, type),
	                         .unit = batch_string(batch, "bytes"),
	                         .flags = flags | SERIES_UNCOUNTED};

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		struct frame frame = {names[i], "app", "", 0, FRAME_NATIVE};

		batch_add_sample(batch, batch_series(batch, &key),
		                 &(struct sample){.stack = batch_push_frame(batch, 0, &frame),
		                                  .value = values[i]});
	}
}

/* `hot` doubles for the last two hours. */
static int fill_store(void **state)
{
	int64_t end = (START + (HOURS + 1) * HOUR) * NS_PER_SECOND;
	uint64_t seed = 1;
	int status;

	(void)snprintf(path, sizeof(path), "%s/db", mkdtemp(folder));
	assert_ok(store_open(path, STORE_WRITE, &store, &err));
	for (int64_t at = 0; at < HOURS * HOUR; at += WINDOW) {
		AUTO(batch_freep) struct batch *batch = batch_new();
		int64_t values[] = {at < (HOURS - 2) * HOUR ? 3000 : 6000,
		                    30000 + (int64_t)random_below(&seed, 300)};

		batch->sequence = at;
		batch->start = (START + at) * NS_PER_SECOND;
		batch->end = batch->start + WINDOW * NS_PER_SECOND;
		add_series(batch, "alloc", 0, values);
		add_series(batch, "inuse", SERIES_LEVEL, values);
		assert_ok(store_put(store, batch, &err));
	}
	while ((status = store_maintain(store, end, end, &err)) > 0)
		continue;
	return status;
}

static int remove_store(void **state)
{
	static const char *const endings[] = {"", "-wal", "-shm"};
	char file[110];

	store_close(store);
	for (size_t i = 0; i < COUNT_OF(endings); i++) {
		(void)snprintf(file, sizeof(file), "%s%s", path, endings[i]);
		(void)unlink(file);
	}
	return rmdir(folder);
}

static void assert_hot_doubled(const char *type, double base_rate)
{
	struct query query = {.base = "now-3h..now-2h",
	                      .range = "2h",
	                      .type = type,
	                      .time.now = (START + HOURS * HOUR) * NS_PER_SECOND};
	AUTO(diff_release) struct diff diff = {0};

	assert_ok(query_diff(store, &query, &(struct diff_request){0}, &diff, &err));
	assert_int_equal(diff.verdict, VERDICT_REGRESSION);
	assert_string_equal(diff.drift, "checked");
	assert_int_equal(diff.trial.sides[SIDE_BASE].count, 12);
	assert_string_equal(diff.rows.items[0].name, "hot");
	assert_true(fabs(diff.rows.items[0].rate[SIDE_BASE] - base_rate) < 0.01);
	assert_true(fabs(diff.rows.items[0].rate[SIDE_NEW] - 2 * base_rate) < 0.01);
}

TEST(a_sum_is_compared_per_second)
{
	assert_hot_doubled("alloc", 3000.0 / WINDOW);
}

TEST(a_level_is_compared_by_its_mean_whatever_the_lengths)
{
	assert_hot_doubled("inuse", 3000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sum_is_compared_per_second),
		cmocka_unit_test(a_level_is_compared_by_its_mean_whatever_the_lengths),
	};

	return cmocka_run_group_tests(tests, fill_store, remove_store);
}
