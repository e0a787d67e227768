#include <ctype.h>

#include "base/text.h"
#include "store/sqlite/connection.h"

#define MAX_NAME_LENGTH 200

static int64_t find_named(struct store *store, const char *name)
{
	return db_run(store, "SELECT id FROM snapshot WHERE name = ?", "t", name);
}

static bool is_built_in(const char *name)
{
	return text_equal(name, "last") || text_equal(name, "current");
}

int64_t snapshot_resolve(struct store *store, const char *name, bool *ret_is_run)
{
	*ret_is_run = is_built_in(name);
	if (!*ret_is_run)
		return find_named(store, name);
	if (text_equal(name, "current"))
		return db_run(store, "SELECT max(id) FROM run WHERE origin = ?", "n",
		              ORIGIN_DAEMON);
	/* A recording that was killed never finished, and counts only if no other did. */
	return db_run(store,
	              "SELECT id FROM run WHERE origin != ? ORDER BY finish_order DESC, id DESC",
	              "n", ORIGIN_DAEMON);
}

static bool name_is_allowed(const char *name)
{
	for (const unsigned char *at = (const unsigned char *)name; *at; at++)
		if (*at < 0x80 && !isalnum(*at) && !strchr("._-+/=", *at))
			return false;
	return *name && strlen(name) <= MAX_NAME_LENGTH && !is_built_in(name);
}

static void check_save(struct store *store, const struct save *save)
{
	if (!save->name || db_failed(store))
		return;
	if (!name_is_allowed(save->name))
		error_format(&store->failure, -EINVAL,
		             "'%.200s' cannot name a snapshot: use up to %d letters, digits and "
		             "._-+/=, and neither 'last' nor 'current'",
		             save->name, MAX_NAME_LENGTH);
	else if (save->mode == SAVE_NEW && find_named(store, save->name))
		error_format(
			&store->failure, -EEXIST,
			"the snapshot '%s' exists: add --append or --replace, or choose another "
			"name",
			save->name);
}

int store_check_save(struct store *store, const struct save *save, struct error *err)
{
	check_save(store, save);
	return db_finish(store, err);
}

static bool delete_named(struct store *store, const char *name)
{
	int64_t id = db_run(store, "DELETE FROM snapshot WHERE name = ? RETURNING id", "t", name);

	(void)db_run(store, "DELETE FROM pin WHERE snapshot = ?", "i", id);
	return id != 0;
}

void snapshot_save_run(struct store *store, const struct save *save, int64_t run)
{
	int64_t snapshot;

	if (!save->name)
		return;
	check_save(store, save);
	if (save->mode == SAVE_REPLACE)
		(void)delete_named(store, save->name);
	snapshot = db_run(store,
	                  "INSERT INTO snapshot(name, start_ns, end_ns)"
	                  " SELECT ?, start_ns, end_ns FROM run WHERE id = ? ON CONFLICT DO UPDATE"
	                  " SET start_ns = min(start_ns, excluded.start_ns),"
	                  " end_ns = max(end_ns, excluded.end_ns) RETURNING id",
	                  "ti", save->name, run);
	(void)db_run(store, "INSERT OR IGNORE INTO pin SELECT ?, id FROM block WHERE run = ?", "ii",
	             snapshot, run);
}

int store_delete_snapshot(struct store *store, const char *name, struct error *err)
{
	db_begin(store);
	if (!delete_named(store, name) && !db_failed(store))
		error_format(&store->failure, -ENOENT,
		             "there is no snapshot '%s': flamewell snapshot list shows them", name);
	return db_finish(store, err);
}

int store_find_snapshot(struct store *store, const char *name, struct time_range *ret,
                        struct error *err)
{
	bool is_run;
	int64_t id = snapshot_resolve(store, name, &is_run);
	sqlite3_stmt *row = db_query(store,
	                             is_run ? "SELECT start_ns, end_ns FROM run WHERE id = ?"
	                                    : "SELECT start_ns, end_ns FROM snapshot WHERE id = ?",
	                             "i", id);
	bool found = db_next_row(store, row);

	if (found)
		*ret = db_time_range(row, 0);
	return db_finish(store, err) ?: found ? 0 : -ENOENT;
}

int store_list_snapshots(struct store *store, struct catalog *ret, struct error *err)
{
	sqlite3_stmt *row = db_query(
		store, "SELECT name, matcher, start_ns, end_ns FROM snapshot ORDER BY id", "");

	while (db_next_row(store, row))
		catalog_add(store, ret,
		            (struct catalog_entry){.name = db_text(row, 0),
		                                   .where = db_text(row, 1),
		                                   .time = db_time_range(row, 2)});
	return db_finish(store, err);
}
