#include "unit.h"

#include <sqlite3.h>

#include "history.h"
#include "query/merge.h"
#include "query/report.h"

#define PERIOD 20408163

static struct error err;

void test_store_open(struct test_store *test)
{
	(void)snprintf(test->folder, sizeof(test->folder), "/tmp/flamewell-test-XXXXXX");
	assert_non_null(mkdtemp(test->folder));
	(void)snprintf(test->path, sizeof(test->path), "%s/db", test->folder);
	assert_ok(store_open(test->path, STORE_WRITE, &test->store, &err));
}

void test_store_remove(struct test_store *test)
{
	static const char *const suffixes[] = {"", "-wal", "-shm"};
	char path[80];

	store_close(test->store);
	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		(void)snprintf(path, sizeof(path), "%s%s", test->path, suffixes[i]);
		(void)unlink(path);
	}
	(void)rmdir(test->folder);
}

int64_t test_store_sql(const struct test_store *test, const char *sql)
{
	sqlite3_stmt *row;
	int64_t value = 0;
	sqlite3 *db;
	int status;

	assert_int_equal(sqlite3_open(test->path, &db), SQLITE_OK);
	assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &row, NULL), SQLITE_OK);
	status = sqlite3_step(row);
	assert_true(status == SQLITE_ROW || status == SQLITE_DONE);
	if (status == SQLITE_ROW)
		value = sqlite3_column_int64(row, 0);
	(void)sqlite3_finalize(row);
	(void)sqlite3_close(db);
	return value;
}

void set_limits(struct store *store, const char *retention, int64_t max_bytes)
{
	struct store_limits limits = {.max_bytes = max_bytes};

	assert_ok(retention_parse(retention, &limits, &err));
	assert_ok(store_set_limits(store, &limits, &err));
}

void maintain_fully(struct store *store, int64_t now)
{
	int status;

	while ((status = store_maintain(store, now, now, &err)) > 0)
		;
	assert_ok(status);
}

/* With recursion, a function both inlined and not, two symbols with one name, and the kernel. */
static uint32_t random_stack(struct batch *batch, const char *comm, size_t functions,
                             uint64_t *seed)
{
	static const char *const twins[] = {"_ZN4TwinC1Ev", "_ZN4TwinC2Ev"};
	uint32_t stack = batch_push_frame(batch, 0, &(struct frame){comm, .kind = FRAME_PROCESS});
	char name[32];

	if (random_below(seed, 20) == 0)
		stack = batch_push_frame(
			batch, stack,
			&(struct frame){"[incomplete: depth]", .kind = FRAME_INCOMPLETE});
	for (size_t depth = 1 + random_below(seed, 9); depth; depth--) {
		size_t id = random_below(seed, 1 + random_below(seed, functions));
		struct frame frame = {id ? name : twins[depth % 2], id % 3 ? "app" : "libc.so.6",
		                      .line = depth % 2};

		(void)snprintf(name, sizeof(name), "f%zu", id);
		frame.kind = random_below(seed, 4) ? FRAME_NATIVE : FRAME_INLINED;
		stack = batch_push_frame(batch, stack, &frame);
	}
	if (random_below(seed, 5) == 0)
		stack = batch_push_frame(batch, stack,
		                         &(struct frame){"sys_write", .kind = FRAME_KERNEL});
	return stack;
}

static void add_extras(struct batch *batch, uint64_t *seed)
{
	struct span_key span = {.domain = batch_string(batch, "gpu")};
	struct counter_key counter = {.name = batch_string(batch, "clock")};
	struct note_key note = {.topic = batch_string(batch, "cpu"), .is_loss = 1};
	int64_t duration = 1 + (int64_t)random_below(seed, NS_PER_MS);

	span.name = batch_string(batch, random_below(seed, 2) ? "gfx" : "copy");
	batch_add_span(batch, batch_span_group(batch, &span),
	               &(struct span){batch->start, duration, duration});
	counter.unit = batch_string(batch, "hertz");
	batch_add_point(batch, batch_counter(batch, &counter), batch->start,
	                (int64_t)random_below(seed, 1000));
	note.code = batch_string(batch, "ring-full");
	batch_add_note(batch, &note, 1);
	batch_add_build(batch, "app", "00ff");
}

struct batch *random_window(struct window_shape shape)
{
	uint64_t seed = shape.sequence * 64 + shape.origin * 8ULL + shape.host;
	struct batch *batch = batch_new();

	batch->run[0] = shape.host;
	batch->run[1] = batch->origin = shape.origin;
	batch->sequence = shape.sequence;
	batch->start = shape.start;
	batch->end = shape.start + shape.length;
	batch->host = batch_string(batch, shape.host ? "b" : "a");
	for (size_t i = 0; i < shape.samples; i++) {
		const char *comm = random_below(&seed, 3) ? "web" : "db";
		struct series_key key = {.type = batch_string(batch, "cpu"), .period = PERIOD};
		AUTO(buffer_release) struct buffer labels = {0};
		struct sample sample = {.count = 1, .value = PERIOD + (i % 7 ? 0 : (int64_t)i)};

		labels_set(&labels, "comm", comm);
		key.unit = batch_string(batch, "nanoseconds");
		key.labels = batch_labels(batch, labels_in(&labels));
		key.flags = SERIES_TIMED;
		sample.stack = random_stack(batch, comm, shape.functions, &seed);
		sample.slot =
			batch_slot(batch, shape.start + (int64_t)random_below(&seed, shape.length));
		sample.thread = batch_thread(batch, 7, 7, comm);
		batch_add_sample(batch, batch_series(batch, &key), &sample);
	}
	add_extras(batch, &seed);
	return batch;
}

void put_random_window(struct store *store, struct window_shape shape)
{
	AUTO(batch_freep) struct batch *batch = random_window(shape);

	assert_ok(store_put(store, batch, &err));
}

struct range_text range_text(int64_t from, int64_t to)
{
	struct range_text range;

	(void)snprintf(range.text, sizeof(range.text), "%s..%s", time_text(from).text,
	               time_text(to).text);
	return range;
}

char *report_text(struct store *store, struct query query, const char *by, enum tier *ret_tier)
{
	AUTO(report_release) struct report report = {0};
	const struct extent *extent = &report.answer.sides[SIDE_NEW];
	struct buffer out = {0};

	assert_ok(query_report(store, &query, by, 0, &report, &err));
	buffer_printf(&out, "%ld in %lu, %lu lost, %ld watched, %.9f incomplete\n",
	              answer_total(&report.answer, SIDE_NEW), extent->samples, extent->lost,
	              extent->covered, answer_incomplete_share(&report.answer));
	ARRAY_FOREACH(row, report.rows)
		buffer_printf(&out, "%u %s %s %ld %ld\n", row->level, row->name, row->image,
		              row->self, row->total);
	if (ret_tier)
		*ret_tier = report.answer.tier;
	return out.data;
}

int64_t total_of(struct store *store, struct query query)
{
	AUTO(answer_release) struct answer answer = {0};

	assert_ok(query_merge(store, &query, NULL, &answer, &err));
	return answer_total(&answer, SIDE_NEW);
}
