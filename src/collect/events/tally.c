#include "collect/events/tally.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/interner.h"
#include "base/map.h"
#include "collect/events/figures.h"

/* The kernel's two times are taken a moment apart. */
#define WHOLE_SHARE 0.9999

struct summing {
	struct tally *tally;
	const struct counting *counting;
	enum tally_span span;
	struct map rows; /* positions, plus 1 */
	struct interner pmus;
};

static const struct counter_value *value_of(const struct summing *summing,
                                            const struct open_counter *counter)
{
	return summing->span == TALLY_STEP ? &counter->step : &counter->total;
}

static int64_t key_of(struct summing *summing, const struct tally_row *row)
{
	switch (summing->counting->target.split) {
	case SPLIT_CPU:
		return row->cpu;
	case SPLIT_PMU:
		return interner_add_text(&summing->pmus, row->pmu);
	case SPLIT_PROCESS:
		return row->place->pid;
	case SPLIT_THREAD:
		return row->place->tid;
	default:
		return -1;
	}
}

static struct tally_row *row_of(struct summing *summing, const struct open_counter *counter)
{
	const struct counting *counting = summing->counting;
	struct tally *tally = summing->tally;
	struct tally_row row = {.listed = &counting->list.all.items[counter->event],
	                        .state = &counting->states[counter->event],
	                        .place = &counting->places.items[counter->place],
	                        .cpu = counter->cpu};
	uint64_t key;

	row.pmu = row.listed->event.parts.items[counter->part].pmu;
	row.key = key_of(summing, &row);
	key = (uint64_t)(row.key + 1) * MAX_LISTED_EVENTS + counter->event;
	if (!map_get(&summing->rows, key) && (ARRAY_PUSH(tally->rows, row) < 0 ||
	                                      map_put(&summing->rows, key, tally->rows.count) < 0))
		return NULL;
	return &tally->rows.items[map_get(&summing->rows, key) - 1];
}

/*
 * A task has a counter for each kind of core, or each CPU. Each is enabled all the time that the
 * task runs, but counts only while it is on its own CPUs. So they are scaled as one, by the sum of
 * their running times, and not at all if some CPUs have none. Returns how many counters it took.
 */
static ssize_t add_place(struct summing *summing, const struct open_counter *first)
{
	const struct counting *counting = summing->counting;
	const struct open_counter *last = &ARRAY_LAST(counting->counters), *end = first + 1;
	bool is_task = counting->places.items[first->place].tid >= 0;
	bool can_scale = !counting->states[first->event].lacks_cpus;
	double enabled = 0, running = 0;
	bool waited;

	while (is_task && end <= last && end->place == first->place && end->event == first->event)
		end++;
	for (const struct open_counter *counter = first; counter < end; counter++) {
		enabled = MAX(enabled, (double)value_of(summing, counter)->enabled);
		running += (double)value_of(summing, counter)->running;
	}
	waited = running < enabled * WHOLE_SHARE;
	for (const struct open_counter *counter = first; counter < end; counter++) {
		const struct counter_value *value = value_of(summing, counter);
		struct tally_row *row = row_of(summing, counter);
		double factor = waited && running ? enabled / running : 1;

		if (!row)
			return -ENOMEM;
		row->value += (double)value->count * (can_scale ? factor : 1);
		row->running += (double)value->running;
		row->enabled += running ? (double)value->running * factor : enabled;
		row->is_scaled |= can_scale && factor > 1 && value->running;
		row->is_partial |= waited && (!can_scale || !running);
	}
	return end - first;
}

static void finish_row(struct tally_row *row)
{
	const struct event *event = &row->listed->event;

	row->running_share = row->enabled ? row->running / row->enabled : row->state->is_open;
	row->is_partial |= row->listed->reason || row->state->lost_counter;
	row->value = event->scale == 1 ? round(row->value) : row->value * event->scale;
	if (!row->running && (row->enabled || !row->state->is_open || row->state->lost_counter)) {
		row->value = NAN;
		row->running_share = 0;
		row->is_partial = false;
	}
}

static int compare_rows(const void *a, const void *b)
{
	const struct tally_row *left = a, *right = b;

	return COMPARE((uint64_t)left->key, (uint64_t)right->key)
	               ?: COMPARE(left->listed, right->listed);
}

static int add_rows(struct summing *summing)
{
	const struct counting *counting = summing->counting;
	ssize_t taken;

	for (size_t i = 0; i < counting->counters.count; i += taken)
		if ((taken = add_place(summing, &counting->counters.items[i])) < 0)
			return -ENOMEM;
	for (size_t i = 0; i < counting->list.all.count; i++) {
		struct tally_row row = {.listed = &counting->list.all.items[i],
		                        .state = &counting->states[i],
		                        .key = -1};

		if (!row.state->is_open && ARRAY_PUSH(summing->tally->rows, row) < 0)
			return -ENOMEM;
	}
	return 0;
}

int tally_make(struct tally *ret, const struct counting *counting, enum tally_span span,
               int64_t elapsed, struct error *err)
{
	struct summing summing = {.tally = ret, .counting = counting, .span = span};
	int status;

	*ret = (struct tally){.elapsed = elapsed};
	status = add_rows(&summing);
	map_release(&summing.rows);
	interner_release(&summing.pmus);
	ARRAY_FOREACH(row, ret->rows)
		finish_row(row);
	ARRAY_SORT(ret->rows, compare_rows);
	return status < 0 || figures_derive(ret) < 0 ? error_nomem(err) : 0;
}

void tally_release(struct tally *tally)
{
	ARRAY_FREE(tally->rows);
	ARRAY_FREE(tally->figures);
}

const char *tally_row_reason(const struct tally_row *row)
{
	if (row->listed->reason)
		return row->listed->reason;
	if (!isnan(row->value) && !row->is_partial)
		return NULL;
	if (row->state->lost_counter)
		return "it is pinned, and another event took its counter: leave out :D";
	if (row->state->ran_backwards)
		return "its counter ran backwards";
	if (row->state->lacks_cpus)
		return "it counts on some kinds of core only, so it is not scaled: name it without "
		       "a PMU, or keep the program on those cores with taskset";
	return "it got no turn on a counter: ask for fewer events or smaller groups, run for "
	       "longer, or free a counter with sysctl kernel.nmi_watchdog=0";
}
