#define XXH_INLINE_ALL
#include <xxhash.h>

#include "profile/codec.h"
#include "store/sqlite/connection.h"

/* One thing that a batch holds. The names are strings of the batch. */
struct content_item {
	uint32_t kind, name, unit, is_level;
};

/* A batch with no length still has a place in time. */
static struct time_range time_of(int64_t start, int64_t end)
{
	start = MIN(start, INT64_MAX - 1);
	return (struct time_range){start, MAX(end, start + 1)};
}

static int64_t put_run(struct store *store, const uint8_t *uuid, enum batch_origin origin,
                       struct time_range time)
{
	(void)db_run(store,
	             "INSERT INTO run(uuid, origin, start_ns, end_ns) SELECT ?1, ?2, ?3, ?4"
	             " WHERE NOT EXISTS (SELECT 1 FROM run WHERE uuid = ?1)",
	             "bnii", uuid, (size_t)RUN_ID_SIZE, origin, time.from, time.to);
	return db_run(store,
	              "UPDATE run SET start_ns = min(start_ns, ?2), end_ns = max(end_ns, ?3)"
	              " WHERE uuid = ?1 RETURNING id",
	              "bii", uuid, (size_t)RUN_ID_SIZE, time.from, time.to);
}

static int64_t put_host(struct store *store, const char *name)
{
	return db_run(store, "SELECT id FROM host WHERE name = ?", "t", name)
	               ?: db_run(store, "INSERT INTO host(name) VALUES(?) RETURNING id", "t", name);
}

static int64_t put_frame(struct store *store, struct frame frame, int64_t day)
{
	int64_t hash = (int64_t)XXH64(frame.name, strlen(frame.name), 0), line = frame.line, id;
	sqlite3_stmt *row =
		db_query(store,
	                 "SELECT id, last_day FROM frame WHERE name_hash = ? AND name = ?"
	                 " AND image = ? AND kind = ? AND file = ? AND line = ?",
	                 "ittnti", hash, frame.name, frame.image, frame.kind, frame.file, line);

	if (!db_next_row(store, row)) {
		(void)db_run(store, "INSERT INTO frame VALUES(NULL, ?, ?, ?, ?, ?, ?, ?)",
		             "ittntii", hash, frame.name, frame.image, frame.kind, frame.file, line,
		             day);
		return sqlite3_last_insert_rowid(store->db);
	}
	id = sqlite3_column_int64(row, 0);
	if (sqlite3_column_int64(row, 1) < day)
		(void)db_run(store, "UPDATE frame SET last_day = ? WHERE id = ?", "ii", day, id);
	return id;
}

static void put_label(struct store *store, const struct batch *batch, const char *key,
                      const char *value)
{
	/* Pids would fill the list without end. */
	if (!*value || strcmp(key, "pid") == 0)
		return;
	(void)db_run(store,
	             "INSERT INTO label VALUES(?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE"
	             " SET first_day = min(first_day, ?3), last_day = max(last_day, ?4)"
	             " WHERE first_day > ?3 OR last_day < ?4",
	             "ttii", key, value, batch->start / NS_PER_DAY, batch->end / NS_PER_DAY);
}

static void put_label_set(struct store *store, const struct batch *batch, uint32_t set)
{
	struct labels labels = batch_get_labels(batch, set);

	LABELS_FOREACH(key, labels)
		put_label(store, batch, key, label_value(key));
}

static void put_labels(struct store *store, const struct batch *batch)
{
	put_label(store, batch, "host", batch_text(batch, batch->host));
	ARRAY_FOREACH(series, batch->series)
		put_label_set(store, batch, series->key.labels);
	ARRAY_FOREACH(group, batch->span_groups)
		put_label_set(store, batch, group->key.labels);
	ARRAY_FOREACH(counter, batch->counters)
		put_label_set(store, batch, counter->key.labels);
	for (uint32_t id = 1; id < interner_count(&batch->threads); id++)
		put_label(store, batch, "thread",
		          batch_text(batch, batch_get_thread(batch, id).name));
}

static void add_item(struct interner *items, struct content_item item)
{
	(void)interner_add(items, &item, sizeof(item));
}

static void list_items(const struct batch *batch, struct interner *items)
{
	ARRAY_FOREACH(series, batch->series)
		add_item(items,
		         (struct content_item){CONTENT_PROFILE, series->key.type, series->key.unit,
		                               !!(series->key.flags & SERIES_LEVEL)});
	ARRAY_FOREACH(group, batch->span_groups)
		add_item(items, (struct content_item){CONTENT_SPANS, group->key.domain, 0, 0});
	ARRAY_FOREACH(counter, batch->counters)
		add_item(items, (struct content_item){CONTENT_COUNTER, counter->key.name,
		                                      counter->key.unit, 0});
	ARRAY_FOREACH(note, batch->notes)
		if (!note_is_advice(batch, note))
			add_item(items, (struct content_item){.kind = CONTENT_NOTES});
}

/* A sum of hashes, so that the order in which a batch came by its items does not matter. */
static XXH128_hash_t sign_items(const struct batch *batch, const struct interner *items,
                                const char *default_type)
{
	XXH128_hash_t sum = XXH3_128bits(default_type, strlen(default_type));

	for (uint32_t id = 1; id < interner_count(items); id++) {
		const struct content_item *item = interner_struct(items, id);
		const char *name = batch_text(batch, item->name);
		const char *unit = batch_text(batch, item->unit);
		uint64_t seed = XXH64(unit, strlen(unit), 2 * item->kind + item->is_level);
		XXH128_hash_t hash = XXH3_128bits_withSeed(name, strlen(name), seed);

		sum.low64 += hash.low64;
		sum.high64 += hash.high64;
	}
	return sum;
}

/* Batches that hold the same types, span domains and counters share one row. */
static int64_t put_content(struct store *store, const struct batch *batch)
{
	const char *default_type =
		batch->default_type ? batch_text(batch, batch->default_type) : "cpu";
	AUTO(interner_release) struct interner items = {0};
	XXH128_canonical_t signature;
	int64_t content;

	list_items(batch, &items);
	if (items.failed)
		db_check(store, SQLITE_NOMEM);
	XXH128_canonicalFromHash(&signature, sign_items(batch, &items, default_type));
	content = db_run(store, "SELECT id FROM content WHERE signature = ?", "b", &signature,
	                 sizeof(signature));
	if (content)
		return content;
	content = db_run(store, "INSERT INTO content VALUES(NULL, ?, ?) RETURNING id", "bt",
	                 &signature, sizeof(signature), default_type);
	for (uint32_t id = 1; id < interner_count(&items); id++) {
		const struct content_item *item = interner_struct(&items, id);

		(void)db_run(store, "INSERT OR IGNORE INTO content_item VALUES(?, ?, ?, ?, ?)",
		             "inttn", content, item->kind, batch_text(batch, item->name),
		             batch_text(batch, item->unit), item->is_level);
	}
	return content;
}

/* A block's length, rounded up: how far before a range it can start and still reach into it. */
static int64_t put_reach(struct store *store, struct time_range time)
{
	int64_t reach = NS_PER_SECOND;

	while (reach < time.to - time.from)
		reach = reach > INT64_MAX / 4 ? INT64_MAX : reach * 4;
	(void)db_run(store, "INSERT OR IGNORE INTO reach VALUES(0, ?)", "i", reach);
	return reach;
}

static void put_data(struct store *store, int64_t block, const struct batch *batch)
{
	size_t count = frame_table_count(&batch->frames);
	AUTO_FREE uint64_t *refs = calloc(count, sizeof(*refs));
	AUTO(buffer_release) struct buffer bytes = {0};

	if (!refs)
		db_check(store, SQLITE_NOMEM);
	for (uint32_t id = 1; refs && id < count && !db_failed(store); id++)
		refs[id] = put_frame(store, frame_table_get(&batch->frames, id),
		                     batch->end / NS_PER_DAY);
	if (!db_failed(store) && batch_encode(batch, refs, &bytes, &store->failure) == 0)
		(void)db_run(store, "INSERT INTO block_data(block, batch) VALUES(?, ?)", "ib",
		             block, bytes.data, bytes.size);
}

static void put_batch(struct store *store, const struct batch *batch)
{
	struct time_range time = time_of(batch->start, batch->end);
	int64_t run, block;

	if (batch->start < 0 || batch->end < batch->start) {
		error_format(&store->failure, -ERANGE,
		             "a batch ends before it starts, or starts before 1970: set the clock");
		return;
	}
	run = put_run(store, batch->run, batch->origin, time);
	if (db_run(store, "SELECT id FROM block WHERE run = ? AND sequence = ?", "ii", run,
	           batch->sequence))
		return;
	block = db_run(store,
	               "INSERT INTO block VALUES(NULL, 0, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
	               "iiiiiiii", put_reach(store, time), time.from, time.to,
	               batch->end - batch->start, put_host(store, batch_text(batch, batch->host)),
	               run, batch->sequence, put_content(store, batch));
	put_labels(store, batch);
	put_data(store, block, batch);
}

int store_put(struct store *store, const struct batch *batch, struct error *err)
{
	db_begin(store);
	put_batch(store, batch);
	return db_finish(store, err);
}

int store_finish_run(struct store *store, const struct run *run, struct batch *const *batches,
                     size_t count, struct error *err)
{
	int64_t id;

	db_begin(store);
	for (size_t i = 0; i < count; i++)
		put_batch(store, batches[i]);
	id = put_run(store, run->id, run->origin, time_of(run->start, run->end));
	(void)db_run(
		store,
		"UPDATE run SET whole_job = ?,"
		" finish_order = (SELECT ifnull(max(finish_order), 0) + 1 FROM run) WHERE id = ?",
		"ni", run->whole_job, id);
	snapshot_save_run(store, &run->save, id);
	return db_finish(store, err);
}
