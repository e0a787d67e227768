/*
 * A change from a to b scores (b - a)^2 / (a + b), so it must be large both absolutely and for the
 * function itself. That puts a caller which tripled its work above the leaf that it shares with
 * others, and above main. The frames that merely pass a callee's change upward are marked down.
 */
#include "query/diff.h"

#include <math.h>

#include "base/decimal.h"
#include "query/merge.h"
#include "query/tally.h"

#define SELF_BONUS 1.1    /* of two equal changes, the one in the function's own code tells more */
#define SHARE_BONUS 1.05  /* where the totals are level, the share is the plainer figure */
#define SHRINK_WEIGHT 0.5 /* the reader came for what got slower */
#define ECHO_WEIGHT 0.05
#define ECHO_SCORE_RATIO 0.8
#define NEARLY_ALL 0.95

static void choose_rate_basis(struct diff *diff)
{
	const struct extent *sides = diff->answer.sides;

	if (sides[SIDE_BASE].whole_jobs && sides[SIDE_NEW].whole_jobs)
		diff->rate_basis = RATE_PER_RUN;
	else if (sides[SIDE_BASE].covered && sides[SIDE_NEW].covered)
		diff->rate_basis = RATE_PER_SECOND;
	for (int side = 0; side < SIDE_COUNT; side++)
		diff->divisor[side] = diff->rate_basis == RATE_PER_RUN
		                              ? (double)sides[side].whole_jobs
		                      : diff->rate_basis == RATE_PER_SECOND
		                              ? share_of(sides[side].covered, NS_PER_SECOND)
		                              : NAN;
}

static double rate_of(const struct diff *diff, int64_t value, enum side side)
{
	return decimal_to_double(value, diff->answer.outline.scale) / diff->divisor[side];
}

/* A value on a row's basis, as a part of the whole, so that both bases can be ranked together. */
static double level_of(const struct diff *diff, bool by_rate, int64_t value, enum side side)
{
	double mean = 0;

	if (!by_rate)
		return share_of(value, answer_total(&diff->answer, side));
	for (int each = 0; each < SIDE_COUNT; each++)
		mean += fabs(rate_of(diff, answer_total(&diff->answer, each), each)) / SIDE_COUNT;
	return mean > 0 ? rate_of(diff, value, side) / mean : 0;
}

static double change_of(const struct diff *diff, bool by_rate, const int64_t *values)
{
	return level_of(diff, by_rate, values[SIDE_NEW], SIDE_NEW) -
	       level_of(diff, by_rate, values[SIDE_BASE], SIDE_BASE);
}

static struct diff_row measure(const struct diff *diff, const int64_t *values, bool inclusive,
                               bool by_rate)
{
	struct diff_row row = {.inclusive = inclusive, .by_rate = by_rate};
	double base = fabs(level_of(diff, by_rate, values[SIDE_BASE], SIDE_BASE));
	double size = base + fabs(level_of(diff, by_rate, values[SIDE_NEW], SIDE_NEW));
	double change = change_of(diff, by_rate, values);

	for (int side = 0; side < SIDE_COUNT; side++) {
		row.value[side] = values[side];
		row.share[side] = level_of(diff, false, values[side], side);
		row.rate[side] = rate_of(diff, values[side], side);
	}
	row.change_percent = base > 0 ? 100 * change / base : NAN;
	row.score = size > 0 ? change * change / size : -1;
	row.score *= (inclusive ? 1 : SELF_BONUS) * (by_rate ? 1 : SHARE_BONUS) *
	             (change < 0 ? SHRINK_WEIGHT : 1);
	if (inclusive && fmin(row.share[SIDE_BASE], row.share[SIDE_NEW]) >= NEARLY_ALL)
		row.score *= ECHO_WEIGHT; /* it only restates the total */
	return row;
}

static struct diff_row strongest_change(const struct diff *diff, const struct sums *sums)
{
	struct diff_row best = {.score = -1};

	for (int by_rate = 0; by_rate <= (diff->rate_basis != RATE_NONE); by_rate++) {
		for (int inclusive = 0; inclusive <= 1; inclusive++) {
			struct diff_row row = measure(diff, inclusive ? sums->total : sums->self,
			                              inclusive, by_rate);

			if (row.score >= 0 && row.score > best.score)
				best = row;
		}
	}
	return best;
}

/* Marks down each caller whose change is mostly that of one callee, which ranks about as high. */
static int mark_down_echoes(struct diff *diff, const uint32_t *row_of)
{
	const struct outline *outline = &diff->answer.outline;
	AUTO_FREE uint32_t *path = calloc(outline->max_depth + 1, sizeof(*path));
	AUTO_FREE bool *echoes = calloc(diff->rows.count + 1, sizeof(*echoes));

	if (!path || !echoes)
		return -ENOMEM;
	for (size_t at = 1; at < outline->nodes.count; at++) {
		const struct outline_node *node = &outline->nodes.items[at];
		uint32_t above = path[node->depth - 1];
		const struct diff_row *caller = &diff->rows.items[above];

		path[node->depth] = row_of[at];
		if (above && row_of[at] && above != row_of[at] && caller->inclusive &&
		    caller->score > 0 &&
		    diff->rows.items[row_of[at]].score >= ECHO_SCORE_RATIO * caller->score)
			echoes[above] |= change_of(diff, caller->by_rate, node->total) /
			                         change_of(diff, caller->by_rate, caller->value) >
			                 0.5;
	}
	for (size_t row = 0; row < diff->rows.count; row++)
		diff->rows.items[row].score *= echoes[row] ? ECHO_WEIGHT : 1;
	return 0;
}

/* Makes one row for each frame of the graph; those that are no functions score below 0. */
static int measure_functions(struct diff *diff)
{
	const struct outline *outline = &diff->answer.outline;
	size_t count = frame_table_count(outline->frames);
	AUTO_FREE uint32_t *row_of = calloc(outline->nodes.count, sizeof(*row_of));
	AUTO_FREE struct sums *sums = calloc(count, sizeof(*sums));

	if (!row_of || !sums)
		return -ENOMEM;
	for (size_t at = 1; at < outline->nodes.count; at++) {
		uint32_t frame = outline->nodes.items[at].frame;

		row_of[at] =
			frame_is_function(frame_table_get(outline->frames, frame).kind) ? frame : 0;
	}
	if (tally(outline, row_of, sums, count) < 0)
		return -ENOMEM;
	sums[0] = (struct sums){0};
	for (uint32_t id = 0; id < count; id++) {
		struct diff_row row = strongest_change(diff, &sums[id]);

		row.name = frame_table_get(outline->frames, id).name;
		row.image = frame_table_get(outline->frames, id).image;
		if (ARRAY_PUSH(diff->rows, row) < 0)
			return -ENOMEM;
	}
	return mark_down_echoes(diff, row_of);
}

static int by_score(const void *a, const void *b)
{
	const struct diff_row *x = a, *y = b;

	return COMPARE(y->score, x->score) ?: COMPARE(y->value[SIDE_NEW], x->value[SIDE_NEW])
	       ?: strcmp(x->name, y->name) ?: strcmp(x->image, y->image);
}

int query_diff(struct store *store, const struct query *query, size_t top, struct diff *ret,
               struct error *err)
{
	if (query_merge(store, query, NULL, &ret->answer, err) < 0)
		return err->code;
	choose_rate_basis(ret);
	if (measure_functions(ret) < 0)
		return error_nomem(err);
	ARRAY_SORT(ret->rows, by_score);
	while (ret->rows.count &&
	       (ARRAY_LAST(ret->rows).score < 0 || (top && ret->rows.count > top)))
		ret->rows.count--;
	diff_summarize(ret);
	return ret->summary.failed ? error_nomem(err) : 0;
}

void diff_release(struct diff *diff)
{
	answer_release(&diff->answer);
	ARRAY_FREE(diff->rows);
	buffer_release(&diff->summary);
}
