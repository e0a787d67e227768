/* The views whose groups are series: samples, stacks and functions. */
#include <math.h>

#include "base/decimal.h"
#include "base/saturating.h"
#include "base/text.h"
#include "sql/walk.h"

static bool is_wanted(const struct walk *walk)
{
	return !walk->narrowing.type || walk->block->has_type || walk->block->has_notes;
}

static int count_series(struct walk *walk, struct error *err)
{
	walk->group_count = walk->batch->series.count;
	return walk_report_notes(walk, walk->narrowing.type, err);
}

static int read_series(struct walk *walk, struct error *err)
{
	return is_wanted(walk) ? walk_read_stacks(walk, err) ?: count_series(walk, err) : 0;
}

static const struct series *series_of(const struct walk *walk)
{
	return &walk->batch->series.items[walk->group - 1];
}

/* Returns 1 if the series is selected. */
static int describe_series(struct walk *walk, struct error *err)
{
	const struct series_key *key = &series_of(walk)->key;
	struct row *row = &walk->row;

	row->type = batch_text(walk->batch, key->type);
	row->unit = batch_text(walk->batch, key->unit);
	row->labels = key->labels;
	row->flags = key->flags;
	row->scale = key->scale;
	if (walk->narrowing.type && !text_equal(row->type, walk->narrowing.type))
		return 0;
	return walk_selects(walk, key->labels, NULL, err);
}

static int enter_series(struct walk *walk, size_t group, struct error *err)
{
	int selected = describe_series(walk, err);

	if (selected > 0)
		walk->item_count = walk->batch->series.items[group].samples.count;
	return MIN(selected, 0);
}

/* A slot counts at its start, and other data wherever it overlaps, as in a report. */
static struct time_range counted_at(const struct walk *walk, const struct sample *sample)
{
	return walk->block->tier == TIER_RAW
	               ? block_sample_time(walk->block, series_of(walk), sample)
	               : walk->block->time;
}

static struct time_range time_of(const struct walk *walk, const struct sample *sample)
{
	struct time_range time = counted_at(walk, sample);

	if (walk->row.flags & SERIES_TIMED && walk->block->tier == TIER_RAW)
		time.to = MIN(saturating_add(time.from / SLOT_NS * SLOT_NS, SLOT_NS),
		              walk->block->time.to);
	return time;
}

static int takes_sample(struct walk *walk, const struct sample *sample, struct error *err)
{
	return walk_covers(walk, counted_at(walk, sample))
	               ? walk_selects(walk, walk->row.labels, &sample->thread, err)
	               : 0;
}

static void count_pruned(struct walk *walk)
{
	const struct row *row = &walk->row;
	double weight = fabs(decimal_to_double(row->value, row->scale));

	walk->session->answer.weighed += weight;
	if (walk->block->tier != TIER_RAW && walk_frame(walk, row->stack).kind == FRAME_PRUNED)
		walk->session->answer.pruned += weight;
}

static int load_sample(struct walk *walk, size_t item, struct error *err)
{
	const struct sample *sample = &series_of(walk)->samples.items[item];
	int taken = takes_sample(walk, sample, err);
	struct row *row = &walk->row;

	if (taken <= 0)
		return taken;
	row->time = time_of(walk, sample);
	row->stack = sample->stack;
	row->thread = sample->thread;
	row->lines = sample->lines;
	row->count = sample->count;
	row->value = sample->value;
	count_pruned(walk);
	return 1;
}

/* Sums the samples from `*at` on that share its stack, and moves past them. */
static int sum_stack(struct walk *walk, size_t *at, struct error *err)
{
	const struct series *series = series_of(walk);
	struct row *row = &walk->row;
	int found = 0;

	row->stack = series->samples.items[*at].stack;
	row->count = row->value = 0;
	for (; *at < series->samples.count && series->samples.items[*at].stack == row->stack;
	     ++*at) {
		const struct sample *sample = &series->samples.items[*at];
		int taken = takes_sample(walk, sample, err);

		if (taken < 0)
			return taken;
		row->count += taken ? sample->count : 0;
		row->value = saturating_add(row->value, taken ? sample->value : 0);
		found |= taken;
	}
	return found;
}

static int load_stack(struct walk *walk, size_t item, struct error *err)
{
	int found = sum_stack(walk, &item, err);

	walk->item = item;
	count_pruned(walk);
	return found;
}

static int read_functions(struct walk *walk, struct error *err)
{
	struct store *store = walk->session->store;

	if (walk->block->tier == TIER_RAW || !is_wanted(walk))
		return read_series(walk, err);
	totals_release(&walk->totals);
	walk->totals = (struct totals){0};
	if (store_read_overview(store, walk->block, &walk->batch, err) < 0 ||
	    store_read_totals(store, walk->block, &walk->totals, err) < 0)
		return err->code;
	if (walk->totals.series.count != walk->batch->series.count)
		return error_set(err, -EBADMSG, "its totals do not fit its series");
	/* A missing frame must show before the block has given any row. */
	ARRAY_FOREACH(series, walk->totals.series)
		ARRAY_FOREACH(total, series->functions)
			if (functions_find(&walk->functions, total->ref, &(struct function){0},
			                   err) < 0)
				return err->code;
	return count_series(walk, err);
}

static struct function_row *find_sum(struct walk *walk, struct map *positions, uint32_t frame)
{
	size_t position = map_get(positions, frame);

	if (position)
		return &walk->sums.items[position - 1];
	if (ARRAY_PUSH(walk->sums, (struct function_row){.frame = frame}) < 0 ||
	    map_put(positions, frame, walk->sums.count) < 0)
		return NULL;
	return &ARRAY_LAST(walk->sums);
}

/* A function that recurses counts once for a stack, which `serial` tells from the others. */
static int add_stack(struct walk *walk, struct map *positions, size_t serial)
{
	const struct row *row = &walk->row;

	for (uint32_t id = row->stack; id; id = tree_get(&walk->batch->tree, id).parent) {
		struct function_row *sum =
			find_sum(walk, positions,
		                 walk->name_of.items[tree_get(&walk->batch->tree, id).frame]);

		if (!sum)
			return -ENOMEM;
		if (id == row->stack)
			sum->self = saturating_add(sum->self, row->value);
		if (sum->counted_for != serial)
			sum->total = saturating_add(sum->total, row->value);
		sum->counted_for = serial;
	}
	return 0;
}

static int sum_raw_functions(struct walk *walk, struct error *err)
{
	AUTO(map_release) struct map positions = {0};

	for (size_t at = 0; at < series_of(walk)->samples.count;) {
		int found = sum_stack(walk, &at, err);

		if (found < 0)
			return found;
		if (found && add_stack(walk, &positions, at) < 0)
			return error_nomem(err);
	}
	walk->row.stack = 0;
	return 0;
}

static int copy_totals(struct walk *walk, const struct series_totals *totals, struct error *err)
{
	ARRAY_FOREACH(total, totals->functions) {
		struct function function;

		if (functions_find(&walk->functions, total->ref, &function, err) < 0)
			return err->code;
		if (ARRAY_PUSH(walk->sums, (struct function_row){function.frame, total->self,
		                                                 total->total, 0}) < 0)
			return error_nomem(err);
	}
	return 0;
}

static int enter_functions(struct walk *walk, size_t group, struct error *err)
{
	int status = describe_series(walk, err);

	if (status <= 0)
		return status;
	walk->sums.count = 0;
	if (walk->block->tier == TIER_RAW)
		status = sum_raw_functions(walk, err);
	else if (walk_covers(walk, walk->block->time))
		status = copy_totals(walk, &walk->totals.series.items[group], err);
	walk->item_count = walk->sums.count;
	return MIN(status, 0);
}

static int load_function(struct walk *walk, size_t item, struct error *err)
{
	const struct function_row *sum = &walk->sums.items[item];

	(void)err;
	walk->row.frame = frame_table_get(&walk->names, sum->frame);
	walk->row.self = sum->self;
	walk->row.total = sum->total;
	return frame_is_function(walk->row.frame.kind);
}

const struct row_source sample_rows = {
	.read_block = read_series, .enter_group = enter_series, .load_item = load_sample};
const struct row_source stack_rows = {
	.read_block = read_series, .enter_group = enter_series, .load_item = load_stack};
const struct row_source function_rows = {
	.read_block = read_functions, .enter_group = enter_functions, .load_item = load_function};
