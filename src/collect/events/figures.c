#include "collect/events/figures.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

static const struct rule {
	const char *name, *unit, *above, *below;
	double factor;
} rules[] = {
	{"instructions-per-cycle", "ratio", "instructions", "cycles", 1},
	{"cpu-frequency", "hertz", "cycles", "task-clock", NS_PER_SECOND},
	{"branch-miss-rate", "share", "branch-misses", "branches", 1},
	{"cache-miss-rate", "share", "cache-misses", "cache-references", 1},
	{"frontend-stall-rate", "share", "stalled-cycles-frontend", "cycles", 1},
	{"backend-stall-rate", "share", "stalled-cycles-backend", "cycles", 1},
};

static unsigned levels_of(const struct tally_row *row)
{
	const struct perf_event_attr *attr = &row->listed->event.parts.items[0].attr;

	return attr->exclude_user | (attr->exclude_kernel || row->state->is_user_only) << 1 |
	       attr->exclude_host << 2 | attr->exclude_guest << 3;
}

/* A ratio of counts from other levels or other CPUs would mean nothing. */
static bool are_comparable(const struct tally_row *a, const struct tally_row *b)
{
	bool b_is_clock = text_equal(b->listed->event.generic, "task-clock");

	return levels_of(a) == (b_is_clock ? 0 : levels_of(b)) &&
	       CPU_EQUAL(&a->state->cpus, &b->state->cpus) && a->is_partial == b->is_partial &&
	       (!a->is_partial ||
	        (!b_is_clock && a->listed->group && a->listed->group == b->listed->group));
}

/* One of the same group is best, since the two were counted at the same times. */
static const struct tally_row *find_partner(const struct tally *tally, const struct tally_row *row,
                                            const char *generic)
{
	const struct tally_row *other = row, *found = NULL;

	while (other > tally->rows.items && other[-1].key == row->key)
		other--;
	for (; other <= &ARRAY_LAST(tally->rows) && other->key == row->key; other++)
		if (other->value > 0 && text_equal(other->listed->event.generic, generic) &&
		    are_comparable(row, other) &&
		    (!found || other->listed->group == row->listed->group))
			found = other;
	return found;
}

static int apply(struct tally *tally, const struct tally_row *row, const struct rule *rule)
{
	const struct tally_row *below = find_partner(tally, row, rule->below);
	struct tally_figure figure = {.unit = rule->unit, .row = row};

	if (!below)
		return 0;
	text_copy(figure.name, sizeof(figure.name), rule->name);
	figure.value = row->value / below->value * rule->factor;
	figure.is_estimated = row->is_scaled || below->is_scaled || row->is_partial;
	return ARRAY_PUSH(tally->figures, figure);
}

/* LLC-load-misses goes with LLC-loads, and every kind of miss with instructions. */
static int derive_misses(struct tally *tally, const struct tally_row *row)
{
	const char *generic = row->listed->event.generic;
	int stem = (int)(strlen(generic) - strlen("-misses"));
	char name[64], accesses[64];

	(void)snprintf(name, sizeof(name), "%.*s-miss-rate", stem, generic);
	(void)snprintf(accesses, sizeof(accesses), "%.*s%s", stem, generic,
	               strstr(generic, "prefetch") ? "es" : "s");
	if (apply(tally, row, &(struct rule){name, "share", generic, accesses, 1}) < 0)
		return -ENOMEM;
	(void)snprintf(name, sizeof(name), "%s-per-1k-instructions", generic);
	return apply(tally, row, &(struct rule){name, "ratio", generic, "instructions", 1000});
}

/* On a whole CPU, task-clock runs while it idles too. */
static bool is_busy_time(const struct tally_row *row)
{
	return text_equal(row->listed->event.generic, "task-clock") && !row->state->counts_idle;
}

static int derive_from(struct tally *tally, const struct tally_row *row)
{
	const char *generic = row->listed->event.generic;
	struct tally_figure used = {"cpus-used", "ratio", row, 0, row->is_scaled};

	for (size_t i = 0; i < COUNT_OF(rules); i++)
		if (text_equal(generic, rules[i].above) &&
		    !(row->state->counts_idle && text_equal(rules[i].below, "task-clock")) &&
		    apply(tally, row, &rules[i]) < 0)
			return -ENOMEM;
	if (text_ends_with(generic, "-misses"))
		return derive_misses(tally, row);
	if (!is_busy_time(row) || tally->elapsed <= 0)
		return 0;
	used.value = row->value / (double)tally->elapsed;
	return ARRAY_PUSH(tally->figures, used);
}

int figures_derive(struct tally *tally)
{
	ARRAY_FOREACH(row, tally->rows)
		if (!isnan(row->value) && derive_from(tally, row) < 0)
			return -ENOMEM;
	return 0;
}
