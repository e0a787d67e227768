#include "query/lists.h"

#include "base/json.h"
#include "query/merge.h"

static void put_type(const struct catalog_entry *entry, struct buffer *out)
{
	json_string(out, "unit", entry->unit);
	json_bool(out, "level", entry->is_level);
}

static void put_snapshot(const struct catalog_entry *entry, struct buffer *out)
{
	json_time(out, "from", entry->time.from);
	json_time(out, "to", entry->time.to);
	json_string(out, "where", entry->where);
}

/* Leaves the outer object open. */
static void put_rows(const struct catalog *catalog,
                     void (*put_more)(const struct catalog_entry *, struct buffer *),
                     struct buffer *out)
{
	json_open(out, NULL, '{');
	json_open(out, "rows", '[');
	ARRAY_FOREACH(entry, catalog->entries) {
		json_open(out, NULL, '{');
		json_string(out, "name", entry->name);
		if (put_more)
			put_more(entry, out);
		json_close(out, '}');
	}
	json_close(out, ']');
}

int list_types_json(struct store *store, const struct query *query, struct buffer *out,
                    struct error *err)
{
	AUTO(catalog_release) struct catalog types = {0};
	const struct catalog_entry *preferred;
	struct selection selection;
	struct range range;

	if (range_resolve(store, query->range ?: "all", query->time, &range, err) < 0)
		return err->code;
	selection = range_selection(&range);
	if (store_list_types(store, &selection, &types, err) < 0)
		return err->code;
	preferred = default_type(&types);
	put_rows(&types, put_type, out);
	json_string(out, "default", preferred ? preferred->name : "cpu");
	json_close(out, '}');
	return 0;
}

int list_labels_json(struct store *store, const struct query *query, const char *key,
                     struct buffer *out, struct error *err)
{
	AUTO(catalog_release) struct catalog labels = {0};
	struct range range;

	if (range_resolve(store, query->range ?: "all", query->time, &range, err) < 0 ||
	    store_list_labels(store, range.time, key, &labels, err) < 0)
		return err->code;
	put_rows(&labels, NULL, out);
	json_close(out, '}');
	return 0;
}

int list_snapshots_json(struct store *store, struct buffer *out, struct error *err)
{
	AUTO(catalog_release) struct catalog snapshots = {0};

	if (store_list_snapshots(store, &snapshots, err) < 0)
		return err->code;
	put_rows(&snapshots, put_snapshot, out);
	json_close(out, '}');
	return 0;
}
