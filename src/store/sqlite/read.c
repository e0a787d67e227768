#include "profile/codec.h"
#include "store/sqlite/connection.h"

/* The three ways to choose blocks. ?1 and ?2 are the time, and ?3 is a run or a snapshot. */
#define OVERLAPS "b.start_ns < ?2 AND b.end_ns > ?1"
#define BY_TIME                                                                                    \
	"SELECT b.* FROM reach r CROSS JOIN block b WHERE r.tier = 0 AND b.tier = r.tier"          \
	" AND b.reach_ns = r.length_ns AND b.start_ns > ?1 - r.length_ns AND " OVERLAPS
#define BY_RUN "SELECT b.* FROM block b WHERE b.run = ?3 AND " OVERLAPS
#define BY_PIN                                                                                     \
	"SELECT b.* FROM pin p CROSS JOIN block b WHERE p.snapshot = ?3 AND b.id = p.block"        \
	" AND " OVERLAPS

/* `sql` reads the table `chosen` and has a parameter ?4. */
#define WITH_CHOSEN(sql)                                                                           \
	{                                                                                          \
		"WITH chosen AS (" BY_TIME ") " sql, "WITH chosen AS (" BY_RUN ") " sql,           \
			"WITH chosen AS (" BY_PIN ") " sql                                         \
	}

static sqlite3_stmt *query_chosen(struct store *store, const char *const forms[3],
                                  const struct selection *selection, int kind)
{
	bool is_run = false;
	int64_t id = 0;

	if (selection->snapshot)
		id = snapshot_resolve(store, selection->snapshot, &is_run);
	return db_query(store,
	                forms[!selection->snapshot ? 0
	                      : is_run             ? 1
	                                           : 2],
	                "iiin", selection->time.from, selection->time.to, id, kind);
}

static const char *keep(struct interner *strings, const char *text)
{
	return interner_text(strings, interner_add_text(strings, text));
}

void block_list_release(struct block_list *list)
{
	ARRAY_FREE(list->blocks);
	interner_release(&list->kept);
}

int store_list_blocks(struct store *store, const struct selection *selection, const char *type,
                      struct block_list *ret, struct error *err)
{
	static const char *const forms[] = WITH_CHOSEN(
		"SELECT c.id, host.name, c.run, c.start_ns, c.end_ns, run.origin, run.whole_job,"
		" EXISTS (SELECT 1 FROM content_item WHERE content = c.content AND kind = ?4"
		"  AND (name = ?5 OR ?5 IS NULL)),"
		" EXISTS (SELECT 1 FROM content_item WHERE content = c.content AND kind = ?6),"
		" EXISTS (SELECT 1 FROM content_item WHERE content = c.content AND kind = ?7)"
		" FROM chosen c CROSS JOIN run ON run.id = c.run"
		" CROSS JOIN host ON host.id = c.host ORDER BY c.start_ns, c.id");
	sqlite3_stmt *row =
		query_chosen(store, forms, selection, type ? CONTENT_PROFILE : CONTENT_SPANS);

	if (row) {
		db_check(store, sqlite3_bind_text(row, 5, type, -1, SQLITE_STATIC));
		db_check(store, sqlite3_bind_int(row, 6, CONTENT_NOTES));
		db_check(store, sqlite3_bind_int(row, 7, CONTENT_COUNTER));
	}
	while (db_next_row(store, row)) {
		struct block block = {
			.id = sqlite3_column_int64(row, 0),
			.host = keep(&ret->kept, db_text(row, 1)),
			.run = sqlite3_column_int64(row, 2),
			.time = db_time_range(row, 3),
			.origin = sqlite3_column_int(row, 5),
			.whole_job = sqlite3_column_int(row, 6),
			.has_type = sqlite3_column_int(row, 7),
			.has_notes = sqlite3_column_int(row, 8),
			.has_counters = sqlite3_column_int(row, 9),
		};

		if (ret->kept.failed || ARRAY_PUSH(ret->blocks, block) < 0)
			db_check(store, SQLITE_NOMEM);
	}
	return db_finish(store, err);
}

int store_read_block(struct store *store, const struct block *block, struct batch **ret,
                     struct error *err)
{
	sqlite3_stmt *row =
		db_query(store, "SELECT batch FROM block_data WHERE block = ?", "i", block->id);
	AUTO(batch_freep) struct batch *batch = NULL;

	if (db_next_row(store, row)) {
		const void *bytes = sqlite3_column_blob(row, 0);

		(void)batch_decode(bytes, sqlite3_column_bytes(row, 0), &batch, &store->failure);
	}
	if (db_finish(store, err) < 0)
		return err->code;
	if (!batch || frame_table_count(&batch->frames) > 1)
		return error_set(err, -EBADMSG, "its data is missing or not in the stored form");
	*ret = TAKE_PTR(batch);
	return 0;
}

int store_read_frame(struct store *store, uint64_t ref, struct frame *ret, struct error *err)
{
	sqlite3_stmt *row = db_query(
		store, "SELECT name, image, file, line, kind FROM frame WHERE id = ?", "i", ref);
	struct buffer *text = &store->frame_text;

	if (!db_next_row(store, row))
		return db_finish(store, err)
		               ?: error_set(err, -EBADMSG, "a frame of it is missing");
	buffer_truncate(text, 0);
	for (int column = 0; column < 3; column++)
		buffer_append(text, db_text(row, column), strlen(db_text(row, column)) + 1);
	if (text->failed) {
		buffer_release(text);
		db_check(store, SQLITE_NOMEM);
	} else {
		ret->name = text->data;
		ret->image = ret->name + strlen(ret->name) + 1;
		ret->file = ret->image + strlen(ret->image) + 1;
		ret->line = sqlite3_column_int64(row, 3);
		ret->kind = sqlite3_column_int(row, 4);
	}
	return db_finish(store, err);
}

int store_summarize(struct store *store, struct store_summary *ret, struct error *err)
{
	sqlite3_stmt *row =
		db_query(store, "SELECT min(start_ns), max(end_ns), max(origin = ?) FROM run", "n",
	                 ORIGIN_DAEMON);

	if (db_next_row(store, row))
		*ret = (struct store_summary){db_time_range(row, 0), sqlite3_column_int(row, 2)};
	return db_finish(store, err);
}

void catalog_add(struct store *store, struct catalog *catalog, struct catalog_entry entry)
{
	entry.name = keep(&catalog->strings, entry.name);
	entry.unit = keep(&catalog->strings, entry.unit);
	entry.where = keep(&catalog->strings, entry.where);
	if (catalog->strings.failed || ARRAY_PUSH(catalog->entries, entry) < 0)
		db_check(store, SQLITE_NOMEM);
}

void catalog_release(struct catalog *catalog)
{
	ARRAY_FREE(catalog->entries);
	interner_release(&catalog->strings);
}

int store_list_types(struct store *store, const struct selection *selection, struct catalog *ret,
                     struct error *err)
{
	static const char *const forms[] = WITH_CHOSEN(
		"SELECT i.name, i.unit, i.is_level, max(i.name = content.default_type)"
		" FROM (SELECT content, max(id) AS newest FROM chosen GROUP BY content) c"
		" JOIN content ON content.id = c.content"
		" JOIN content_item i ON i.content = c.content AND i.kind = ?4"
		" GROUP BY 1, 2, 3 ORDER BY max(c.newest) DESC, 1");
	sqlite3_stmt *row = query_chosen(store, forms, selection, CONTENT_PROFILE);

	while (db_next_row(store, row))
		catalog_add(store, ret,
		            (struct catalog_entry){.name = db_text(row, 0),
		                                   .unit = db_text(row, 1),
		                                   .is_level = sqlite3_column_int(row, 2),
		                                   .is_default = sqlite3_column_int(row, 3)});
	return db_finish(store, err);
}

int store_list_labels(struct store *store, struct time_range time, const char *key,
                      struct catalog *ret, struct error *err)
{
	static const char keys[] = "SELECT DISTINCT key FROM label"
				   " WHERE last_day >= ? AND first_day <= ? ORDER BY 1";
	static const char values[] =
		"SELECT value FROM label"
		" WHERE last_day >= ? AND first_day <= ? AND key = ? ORDER BY 1";
	int64_t first = time.from / NS_PER_DAY, last = time.to / NS_PER_DAY;
	sqlite3_stmt *row = key ? db_query(store, values, "iit", first, last, key)
	                        : db_query(store, keys, "ii", first, last);

	while (db_next_row(store, row))
		catalog_add(store, ret, (struct catalog_entry){.name = db_text(row, 0)});
	return db_finish(store, err);
}
