/* Span queries over windows like the collector's, against a plain count of what was put in. */
#include "unit.h"

#include <ftw.h>

#include "query/spans.h"

#define START (1700000000LL * NS_PER_SECOND)
#define WINDOWS 4
#define PER_WINDOW 500
#define COUNT ((size_t)WINDOWS * PER_WINDOW)

static struct error err;
static char folder[] = "/tmp/flamewell-test-XXXXXX";
static struct store *whole, *capped;
static struct span made[COUNT];
static struct spans found;

/* Some spans start a window or two before the one in which they end. */
static void make_spans(void)
{
	uint64_t seed = 3;

	for (size_t i = 0; i < COUNT; i++) {
		int64_t end = START + (int64_t)(i / PER_WINDOW) * NS_PER_SECOND +
		              (int64_t)random_below(&seed, NS_PER_SECOND);
		int64_t duration =
			1000 + (int64_t)random_below(&seed, i % 50 ? NS_PER_MS : 2 * NS_PER_SECOND);

		made[i] = (struct span){
			.start = end - duration, .duration = duration, .self = duration, .wait = 7};
	}
}

static struct store *fill_store(const char *name, size_t span_limit)
{
	struct store *store = NULL;
	char path[64];

	(void)snprintf(path, sizeof(path), "%s/%s", folder, name);
	assert_ok(store_open(path, STORE_WRITE, &store, &err));
	for (size_t window = 0; window < WINDOWS; window++) {
		AUTO(batch_freep) struct batch *batch = batch_new();
		struct span_key key = {.domain = batch_string(batch, "gpu")};

		key.name = batch_string(batch, "gfx");
		batch->sequence = window;
		batch->start = START + (int64_t)window * NS_PER_SECOND;
		batch->end = batch->start + NS_PER_SECOND;
		batch->span_limit = span_limit;
		for (size_t i = window * PER_WINDOW; i < (window + 1) * PER_WINDOW; i++) {
			struct span span = made[i];

			span.stack = batch_push_frame(
				batch, 0, &(struct frame){.name = i % 2 ? "odd" : "even"});
			batch_add_span(batch, batch_span_group(batch, &key), &span);
		}
		batch_trim_spans(batch);
		assert_ok(store_put(store, batch, &err));
	}
	return store;
}

static const struct span_sum *ask(struct store *store, struct query query, struct span_query words)
{
	spans_release(&found);
	found = (struct spans){0};
	query.range = query.range ?: "all";
	assert_ok(query_spans(store, &query, &words, &found, &err));
	return found.sums.items;
}

static int by_duration(const void *a, const void *b)
{
	return COMPARE(((const struct span *)a)->duration, ((const struct span *)b)->duration);
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct span *)a)->start, ((const struct span *)b)->start);
}

static int64_t total_made(void)
{
	int64_t total = 0;

	for (size_t i = 0; i < COUNT; i++)
		total += made[i].duration;
	return total;
}

TEST(sums_are_exact_with_or_without_a_cap)
{
	qsort(made, COUNT, sizeof(*made), by_duration);
	for (int cap = 0; cap < 2; cap++) {
		const struct span_sum *sum = ask(cap ? capped : whole, (struct query){0},
		                                 (struct span_query){.summary = true});
		int64_t median = made[COUNT / 2 - 1].duration, slack = cap * median / 60;

		assert_int_equal(sum->calls, COUNT);
		assert_int_equal(sum->total, total_made());
		assert_int_equal(sum->wait, 7 * COUNT);
		assert_int_equal(sum->min, made[0].duration);
		assert_int_equal(sum->max, made[COUNT - 1].duration);
		assert_in_range(sum->p50, median - slack, median + slack);
		assert_int_equal(sum->p99, made[COUNT * 99 / 100 - 1].duration);
		assert_int_equal(sum->exact_percentiles, !cap);
		assert_false(found.answer.partial);
	}
}

TEST(a_span_counts_once_however_the_range_is_split)
{
	uint64_t seed = 5;

	for (int round = 0; round < 40; round++) {
		int second = (int)random_below(&seed, WINDOWS),
		    tenth = (int)random_below(&seed, 10);
		int64_t total = 0, calls = 0;

		for (int part = 0; part < 2; part++) {
			char range[64];

			(void)snprintf(range, sizeof(range),
			               part ? "170000000%d.%d..1700000100"
			                    : "1600000000..170000000%d.%d",
			               second, tenth);
			(void)ask(round % 2 ? capped : whole, (struct query){.range = range},
			          (struct span_query){.summary = true});
			assert_int_equal(found.answer.partial, round % 2 && tenth);
			ARRAY_FOREACH(sum, found.sums) {
				total += sum->total;
				calls += sum->calls;
			}
		}
		assert_int_equal(calls, COUNT);
		assert_int_equal(total, total_made());
	}
}

TEST(iterations_go_by_start_across_windows)
{
	static const struct {
		const char *text;
		size_t first, last;
	} cases[] = {{"5", 5, 5},
	             {"10-20", 10, 20},
	             {"490-1100", 490, 1100},
	             {"10-", 10, COUNT},
	             {"1999-5000", 1999, COUNT}};

	qsort(made, COUNT, sizeof(*made), by_start);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		(void)ask(whole, (struct query){0},
		          (struct span_query){.iterations = cases[i].text});
		assert_int_equal(found.rows.count, cases[i].last - cases[i].first + 1);
		for (size_t at = 0; at < found.rows.count; at++)
			assert_int_equal(found.rows.items[at].start,
			                 made[cases[i].first - 1 + at].start);
	}
}

TEST(an_answer_is_partial_only_if_it_needs_dropped_spans)
{
	static const struct {
		const char *focus;
		struct span_query words;
		bool partial;
	} cases[] = {
		{NULL, {.top = 5}, true},
		{"odd", {.summary = true}, true},
		{NULL, {.summary = true, .iterations = "2-3"}, true},
		{NULL, {.summary = true, .min_duration = "500us"}, true},
		{NULL, {.summary = true, .min_duration = "1us"}, false},
		{"even", {.min_duration = "2ms"}, false},
		{NULL, {.sort = "duration", .top = 5}, false},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct query query = {.focus = cases[i].focus};
		int64_t total;

		(void)ask(whole, query, cases[i].words);
		assert_false(found.answer.partial);
		total = answer_total(&found.answer, SIDE_NEW);
		(void)ask(capped, query, cases[i].words);
		assert_int_equal(found.answer.partial, cases[i].partial);
		assert_int_equal(found.answer.warnings.count > 0, cases[i].partial);
		if (!cases[i].partial)
			assert_int_equal(answer_total(&found.answer, SIDE_NEW), total);
	}
}

TEST(top_holds_few_rows_at_a_time)
{
	qsort(made, COUNT, sizeof(*made), by_duration);
	(void)ask(whole, (struct query){0}, (struct span_query){.sort = "duration", .top = 3});
	assert_int_equal(found.rows_left_out, COUNT - 3);
	assert_in_range(found.rows.capacity, 3, 32);
	for (size_t i = 0; i < 3; i++)
		assert_int_equal(found.rows.items[i].duration, made[COUNT - 1 - i].duration);
}

static int fill_stores(__attribute__((unused)) void **state)
{
	make_spans();
	whole = fill_store("whole", 0);
	capped = fill_store("capped", 50);
	return 0;
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status;
	(void)kind;
	(void)place;
	return remove(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sums_are_exact_with_or_without_a_cap),
		cmocka_unit_test(a_span_counts_once_however_the_range_is_split),
		cmocka_unit_test(iterations_go_by_start_across_windows),
		cmocka_unit_test(an_answer_is_partial_only_if_it_needs_dropped_spans),
		cmocka_unit_test(top_holds_few_rows_at_a_time),
	};
	int failed;

	if (!mkdtemp(folder))
		return 1;
	failed = cmocka_run_group_tests(tests, fill_stores, NULL);
	spans_release(&found);
	store_close(whole);
	store_close(capped);
	return nftw(folder, remove_file, 2, FTW_DEPTH | FTW_PHYS) | failed;
}
