#include "base/suggest.h"
#include "base/text.h"
#include "query/scan.h"

#define MAX_LISTED 8

static bool lists(const struct catalog *catalog, const char *name)
{
	ARRAY_FOREACH(entry, catalog->entries)
		if (text_equal(entry->name, name))
			return true;
	return false;
}

/* Appends the name that `typed` is near to, or else some of the names that exist. */
static void put_alternatives(struct buffer *out, const struct catalog *catalog, const char *typed)
{
	struct suggestion hint = {.typed = typed};

	ARRAY_FOREACH(entry, catalog->entries)
		suggestion_offer(&hint, entry->name);
	if (hint.nearest) {
		buffer_printf(out, " (did you mean '%s'?)", hint.nearest);
		return;
	}
	for (size_t i = 0; i < MIN(catalog->entries.count, MAX_LISTED); i++)
		buffer_printf(out, "%s%.60s",
		              i ? ", " : " (there is: ", catalog->entries.items[i].name);
	if (catalog->entries.count)
		buffer_puts(out, catalog->entries.count > MAX_LISTED ? ", ...)" : ")");
}

static int put_unknown_label(struct scan *scan, const struct matcher *matcher, struct buffer *out,
                             struct error *err)
{
	AUTO(catalog_release) struct catalog keys = {0};
	AUTO(catalog_release) struct catalog values = {0};

	if (matcher->negated || text_equal(matcher->key, "pid"))
		return 0;
	if (store_list_labels(scan->store, ALL_TIME, NULL, &keys, err) < 0 ||
	    store_list_labels(scan->store, ALL_TIME, matcher->key, &values, err) < 0)
		return err->code;
	if (!lists(&keys, matcher->key)) {
		buffer_printf(out, "; no data has the label '%.60s'", matcher->key);
		put_alternatives(out, &keys, matcher->key);
	} else if (!matcher->pattern && !lists(&values, matcher->value)) {
		buffer_printf(out, "; %.60s is never '%.60s'", matcher->key, matcher->value);
		put_alternatives(out, &values, matcher->value);
	}
	return 0;
}

static void put_missing_type(const struct scan *scan, const struct catalog *types,
                             struct buffer *out)
{
	const char *type = scan->answer->type;
	bool of_gpu = text_starts_with(type, "gpu");

	if (scan->options->spans) {
		if (scan->options->spans->saw_any)
			return;
		buffer_puts(out, "; there are no spans in that range");
		of_gpu = true;
	} else if (!types->entries.count) {
		buffer_puts(out, "; there are no samples in that range");
	} else if (!lists(types, type)) {
		buffer_printf(out, "; the range has no type '%.60s'", type);
		put_alternatives(out, types, type);
	} else {
		return;
	}
	if (of_gpu && !lists(types, "gpu"))
		buffer_puts(out,
		            "; no GPU job was seen, which does not prove that the GPU was idle: "
		            "flamewell doctor says what can be traced");
}

int scan_explain_nothing(struct scan *scan, struct error *err)
{
	struct selection selection = range_selection(&scan->range);
	AUTO(catalog_release) struct catalog types = {0};
	AUTO(buffer_release) struct buffer why = {0};
	struct store_summary summary = {0};

	if (store_summarize(scan->store, &summary, err) < 0 ||
	    store_list_types(scan->store, &selection, &types, err) < 0)
		return err->code;
	if (!summary.time.to) {
		answer_warn(scan->answer, 0, "the database holds no data yet");
		return 0;
	}
	put_missing_type(scan, &types, &why);
	ARRAY_FOREACH(matcher, scan->where.all)
		if (put_unknown_label(scan, matcher, &why, err) < 0)
			return err->code;
	answer_warn(scan->answer, 0, "nothing matches%s%s; the data covers %s..%s",
	            scan->side == SIDE_BASE ? " in the base" : "", buffer_text(&why),
	            time_text(summary.time.from).text, time_text(summary.time.to).text);
	return 0;
}
