/* The views of spans: singly, as far as they are kept, and in sums, which lack none. */
#include "base/saturating.h"
#include "query/merge.h"
#include "query/spans_sums.h"
#include "sql/walk.h"

static void warn_of_missing_spans(struct walk *walk, const char *cause)
{
	walk->session->answer.partial = true;
	session_warn(walk->session, 0,
	             "%s, so the view spans lacks some; span_sums counts them all", cause);
}

static int count_groups(struct walk *walk, struct error *err)
{
	walk->group_count = walk->batch->span_groups.count;
	return walk_report_notes(walk, ALL_SPANS, err);
}

static int read_spans(struct walk *walk, struct error *err)
{
	if (!walk->block->has_type)
		return 0;
	if (walk->block->tier == TIER_RAW)
		return walk_read_stacks(walk, err) ?: count_groups(walk, err);
	warn_of_missing_spans(walk, "rollups keep no single spans");
	return 0;
}

static int read_sums(struct walk *walk, struct error *err)
{
	if (!walk->block->has_type)
		return 0;
	return store_read_overview(walk->session->store, walk->block, &walk->batch, err)
	               ?: count_groups(walk, err);
}

static const struct span_group *group_of(const struct walk *walk)
{
	return &walk->batch->span_groups.items[walk->group - 1];
}

/* Returns 1 if the group is selected. */
static int describe_group(struct walk *walk, struct error *err)
{
	const struct span_key *key = &group_of(walk)->key;
	struct row *row = &walk->row;

	row->domain = batch_text(walk->batch, key->domain);
	row->name = batch_text(walk->batch, key->name);
	row->labels = key->labels;
	row->thread = key->thread;
	row->flags = key->estimated ? SERIES_ESTIMATED : 0;
	return walk_selects(walk, key->labels, &key->thread, err);
}

static int enter_spans(struct walk *walk, size_t group, struct error *err)
{
	const struct span_group *spans = &walk->batch->span_groups.items[group];
	int selected = describe_group(walk, err);

	if (selected <= 0)
		return selected;
	if (spans->calls > spans->kept.count)
		warn_of_missing_spans(walk, "busy windows keep only their longest spans singly");
	walk->item_count = spans->kept.count;
	return 0;
}

/* A span counts at its end, within the window that holds it. */
static struct time_range instant_of(const struct walk *walk, int64_t end)
{
	int64_t at = MAX(MIN(end, walk->block->time.to - 1), walk->block->time.from);

	return (struct time_range){at, at + 1};
}

static int load_span(struct walk *walk, size_t item, struct error *err)
{
	const struct span *span = &group_of(walk)->kept.items[item];
	struct row *row = &walk->row;

	(void)err;
	row->span = span;
	row->time = instant_of(walk, saturating_add(span->start, span->duration));
	row->stack = span->stack;
	row->track = batch_text(walk->batch, span->track);
	row->self = span->self;
	row->wait = span->wait;
	row->bytes = span->bytes;
	return walk_covers(walk, row->time);
}

static int enter_sum(struct walk *walk, size_t group, struct error *err)
{
	int selected = describe_group(walk, err);

	(void)group;
	walk->item_count = selected > 0;
	return MIN(selected, 0);
}

static void add_sum(struct row *row, struct span_sum sum)
{
	if (sum.calls <= 0)
		return;
	row->min = row->count ? MIN(row->min, sum.min) : sum.min;
	row->max = row->count ? MAX(row->max, sum.max) : sum.max;
	row->count += sum.calls;
	row->total = saturating_add(row->total, sum.total);
	row->self = saturating_add(row->self, sum.self);
	row->wait = saturating_add(row->wait, sum.wait);
	row->bytes = saturating_add(row->bytes, sum.bytes);
}

/* Where the range cuts a raw window, the spans that it did not keep count at its middle. */
static int load_sum(struct walk *walk, size_t item, struct error *err)
{
	const struct span_group *group = group_of(walk);
	struct time_range time = walk->block->time;

	(void)item;
	(void)err;
	if (walk->block->tier == TIER_RAW)
		time = instant_of(walk, time.from + (time.to - time.from) / 2);
	if (walk_covers(walk, time))
		add_sum(&walk->row, span_group_dropped(group));
	ARRAY_FOREACH(span, group->kept)
		if (walk_covers(walk,
		                instant_of(walk, saturating_add(span->start, span->duration))))
			add_sum(&walk->row, (struct span_sum){.calls = 1,
			                                      .total = span->duration,
			                                      .self = span->self,
			                                      .wait = span->wait,
			                                      .bytes = span->bytes,
			                                      .min = span->duration,
			                                      .max = span->duration});
	return walk->row.count > 0;
}

const struct row_source span_rows = {
	.read_block = read_spans, .enter_group = enter_spans, .load_item = load_span};
const struct row_source span_sum_rows = {
	.read_block = read_sums, .enter_group = enter_sum, .load_item = load_sum};
