#include "query/range.h"

#include <math.h>

#include "base/suggest.h"
#include "base/text.h"

static const char *read_percent(const char *text, double *ret)
{
	size_t length = strspn(text, "0123456789");

	if (length && text[length] == '.')
		length += 1 + strspn(text + length + 1, "0123456789");
	*ret = strtod(text, NULL);
	return length && text[length] == '%' ? text + length + 1 : NULL;
}

static int parse_span(const char *text, const char *dots, struct time_context context,
                      struct time_range *ret, struct error *err)
{
	AUTO_FREE char *from = strndup(text, dots - text);

	if (!from)
		return error_nomem(err);
	if (time_parse(from, context, &ret->from, err) < 0 ||
	    time_parse(dots + 2, context, &ret->to, err) < 0)
		return error_set(err, -EINVAL, "in the range '%.300s', %s", text, err->message);
	if (ret->from >= ret->to)
		return error_set(
			err, -EINVAL,
			"the range '%.300s' does not end after it starts: write the earlier "
			"time first",
			text);
	return 0;
}

static int parse_snapshot(const char *text, struct time_context context, struct range *range,
                          struct error *err)
{
	size_t length = strcspn(text + 1, ":");
	const char *rest = text + 1 + length;

	if (length == 0 || length >= sizeof(range->snapshot))
		return error_set(err, -EINVAL,
		                 "'%.300s' names no snapshot: write @NAME, such as @last", text);
	text_copy(range->snapshot, length + 1, text + 1);
	if (!*rest)
		return 0;
	if (!strchr(rest, '%') && strstr(rest, ".."))
		return parse_span(rest + 1, strstr(rest, ".."), context, &range->time, err);
	rest = read_percent(rest + 1, &range->from_percent);
	rest = rest && text_starts_with(rest, "..") ? read_percent(rest + 2, &range->to_percent)
	                                            : NULL;
	if (!rest || *rest || range->from_percent >= range->to_percent || range->to_percent > 100)
		return error_set(
			err, -EINVAL,
			"'%.300s' is not a part of a snapshot: write @NAME:20%%..80%%, rising "
			"and within 0%% to 100%%",
			text);
	return 0;
}

int range_parse(const char *text, struct time_context context, struct range *ret, struct error *err)
{
	const char *dots = strstr(text, "..");
	int64_t length;

	*ret = (struct range){.time = ALL_TIME, .to_percent = 100};
	if (text_equal(text, "all"))
		return 0;
	if (text[0] == '@')
		return parse_snapshot(text, context, ret, err);
	if (dots)
		return parse_span(text, dots, context, &ret->time, err);
	if (duration_parse(text, &length, err) < 0 || length == 0)
		return error_set(err, -EINVAL,
		                 "'%.300s' is not a range: write a duration (15m), FROM..TO "
		                 "(now-2h..now-1h), a snapshot (@last) or all",
		                 text);
	ret->time = (struct time_range){MAX(context.now - length, 0), context.now};
	return 0;
}

const char *range_default(const struct store_summary *summary)
{
	return summary->has_daemon_data || !summary->time.to ? "15m" : "@last";
}

static int unknown_snapshot(struct store *store, const char *name, struct error *err)
{
	AUTO(catalog_release) struct catalog snapshots = {0};
	struct suggestion hint = {.typed = name};

	if (text_equal(name, "last"))
		return error_set(
			err, -EINVAL,
			"there is no @last, since nothing was recorded or imported: ask for "
			"a time, such as 15m or all");
	if (store_list_snapshots(store, &snapshots, err) < 0)
		return err->code;
	suggestion_offer(&hint, "last");
	ARRAY_FOREACH(snapshot, snapshots.entries)
		suggestion_offer(&hint, snapshot->name);
	if (hint.nearest)
		return error_set(err, -EINVAL, "there is no snapshot @%s: did you mean @%s?", name,
		                 hint.nearest);
	return error_set(err, -EINVAL,
	                 "there is no snapshot @%s: flamewell snapshot list shows them", name);
}

static int resolve_snapshot(struct store *store, struct range *range, struct error *err)
{
	struct time_range whole;
	int status = store_find_snapshot(store, range->snapshot, &whole, range->where, err);
	long double length;

	if (status < 0)
		return status == -ENOENT ? unknown_snapshot(store, range->snapshot, err) : status;
	if (range->time.to != INT64_MAX) {
		/* @NAME:FROM..TO. Times that miss the snapshot stay, and match nothing. */
		if (range->time.from < whole.to && range->time.to > whole.from)
			range->time = (struct time_range){MAX(range->time.from, whole.from),
			                                  MIN(range->time.to, whole.to)};
		range->is_clipped = range->time.from != whole.from || range->time.to != whole.to;
		return 0;
	}
	length = whole.to - whole.from;
	range->time.from = whole.from + (int64_t)floorl(length * (range->from_percent / 100));
	range->time.to = whole.from + (int64_t)floorl(length * (range->to_percent / 100));
	if (range->time.to == range->time.from && range->time.to < INT64_MAX)
		range->time.to++;
	return 0;
}

int range_resolve(struct store *store, const char *text, struct time_context context,
                  struct range *ret, struct error *err)
{
	struct store_summary summary = {0};

	if ((!text || text_equal(text, "all")) && store_summarize(store, &summary, err) < 0)
		return err->code;
	if (!text)
		text = range_default(&summary);
	if (text_equal(text, "all") && !summary.time.to)
		text = "15m"; /* an empty store has no span of its own */
	if (range_parse(text, context, ret, err) < 0)
		return err->code;
	if (text_equal(text, "all"))
		ret->time = summary.time;
	return ret->snapshot[0] ? resolve_snapshot(store, ret, err) : 0;
}
