/* The views that need no stacks: counters and notes. */
#include "sql/walk.h"

static int read_counters(struct walk *walk, struct error *err)
{
	if (!walk->block->has_counters)
		return 0;
	if (store_read_overview(walk->session->store, walk->block, &walk->batch, err) < 0)
		return err->code;
	walk->group_count = walk->batch->counters.count;
	return 0;
}

static int enter_counter(struct walk *walk, size_t group, struct error *err)
{
	const struct counter *counter = &walk->batch->counters.items[group];
	int selected = walk_selects(walk, counter->key.labels, &(uint32_t){0}, err);

	walk->row.name = batch_text(walk->batch, counter->key.name);
	walk->row.unit = batch_text(walk->batch, counter->key.unit);
	walk->row.labels = counter->key.labels;
	walk->row.scale = counter->key.scale;
	walk->item_count = selected > 0 ? counter->points.count : 0;
	return MIN(selected, 0);
}

static int load_point(struct walk *walk, size_t item, struct error *err)
{
	const struct counter *counter = &walk->batch->counters.items[walk->group - 1];
	struct counter_point point = counter->points.items[item];
	struct counter_spread spread = counter_spread_of(counter, item);

	(void)err;
	walk->row.time = (struct time_range){point.time, MIN(point.time, INT64_MAX - 1) + 1};
	walk->row.value = point.value;
	walk->row.count = spread.count;
	walk->row.min = spread.min;
	walk->row.max = spread.max;
	return walk_covers(walk, walk->row.time);
}

const struct row_source counter_rows = {
	.read_block = read_counters, .enter_group = enter_counter, .load_item = load_point};

static int read_notes(struct walk *walk, struct error *err)
{
	if (!walk->block->has_notes)
		return 0;
	if (store_read_overview(walk->session->store, walk->block, &walk->batch, err) < 0)
		return err->code;
	walk->group_count = 1;
	return 0;
}

static int enter_notes(struct walk *walk, size_t group, struct error *err)
{
	(void)group;
	(void)err;
	walk->item_count = walk->batch->notes.count;
	return 0;
}

static int load_note(struct walk *walk, size_t item, struct error *err)
{
	const struct note *note = &walk->batch->notes.items[item];

	(void)err;
	walk->row.note = note;
	walk->row.labels = note->key.labels;
	walk->row.count = note->count;
	return !note_is_advice(walk->batch, note);
}

const struct row_source note_rows = {
	.read_block = read_notes, .enter_group = enter_notes, .load_item = load_note};
