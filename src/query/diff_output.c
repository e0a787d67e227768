#include <math.h>

#include "base/decimal.h"
#include "base/json.h"
#include "base/text.h"
#include "query/diff.h"
#include "query/flamegraph.h"

#define NO_CHANGE 1e-20 /* scores below it are rounding */

struct short_text diff_rate_text(const struct diff *diff, double rate)
{
	struct short_text out, value = value_text(rate, diff->answer.unit);

	if (diff->rate_basis == RATE_PER_RUN)
		return value;
	if (text_equal(diff->answer.type, "cpu") && text_equal(diff->answer.unit, "nanoseconds"))
		(void)snprintf(out.text, sizeof(out.text), "%.3f cores", rate / NS_PER_SECOND);
	else
		(void)snprintf(out.text, sizeof(out.text), "%.40s/s", value.text);
	return out;
}

static void put_rates(struct diff *diff, double base, double new)
{
	buffer_printf(&diff->summary, "from %s to %s%s", diff_rate_text(diff, base).text,
	              diff_rate_text(diff, new).text,
	              diff->rate_basis == RATE_PER_RUN ? " per run" : "");
}

static void put_change(struct diff *diff, const struct diff_row *row)
{
	const double *levels = row->by_rate ? row->rate : row->share;
	struct buffer *out = &diff->summary;

	buffer_printf(out, "%s%s %s ", row->name, row->inclusive ? ", with its callees," : "",
	              levels[SIDE_NEW] > levels[SIDE_BASE] ? "grew" : "shrank");
	if (row->by_rate) {
		put_rates(diff, row->rate[SIDE_BASE], row->rate[SIDE_NEW]);
		buffer_puts(out, " (");
	}
	buffer_printf(out, "from %.1f%% to %.1f%% of %s%s", 100 * row->share[SIDE_BASE],
	              100 * row->share[SIDE_NEW], diff->answer.type, row->by_rate ? ")" : "");
}

void diff_summarize(struct diff *diff)
{
	const struct answer *answer = &diff->answer;
	double totals[SIDE_COUNT];

	for (int side = 0; side < SIDE_COUNT; side++) {
		totals[side] =
			decimal_to_double(answer_total(answer, side), answer->outline.scale) /
			diff->divisor[side];
		if (!answer->sides[side].matched) {
			buffer_printf(
				&diff->summary,
				"There is nothing to compare: the %s range has no matching data.",
				side == SIDE_BASE ? "base" : "new");
			return;
		}
	}
	if (diff->rows.count && diff->rows.items[0].score > NO_CHANGE)
		put_change(diff, &diff->rows.items[0]);
	else
		buffer_puts(&diff->summary, "No function changed");
	if (diff->rate_basis != RATE_NONE) {
		buffer_puts(&diff->summary, "; the total went ");
		put_rates(diff, totals[SIDE_BASE], totals[SIDE_NEW]);
	}
	buffer_puts(&diff->summary, answer_is_estimated(answer) ? " (estimated)." : ".");
}

static void put_side(const struct answer *answer, const char *key, enum side side,
                     struct buffer *out)
{
	const struct extent *extent = &answer->sides[side];

	json_open(out, key, '{');
	json_time(out, "from", extent->time.from);
	json_time(out, "to", extent->time.to);
	json_decimal(out, "total", answer_total(answer, side), answer->outline.scale);
	json_integer(out, "samples", extent->samples);
	json_integer(out, "lost", extent->lost);
	json_bool(out, "estimated", extent->estimated);
	json_decimal(out, "seconds", extent->covered, 9);
	json_close(out, '}');
}

static void put_row(const struct diff_row *row, unsigned scale, struct buffer *out)
{
	json_open(out, NULL, '{');
	json_string(out, "name", row->name);
	json_string(out, "image", row->image);
	json_decimal(out, "base", row->value[SIDE_BASE], scale);
	json_decimal(out, "new", row->value[SIDE_NEW], scale);
	json_real(out, "base_share", row->share[SIDE_BASE]);
	json_real(out, "new_share", row->share[SIDE_NEW]);
	json_real(out, "base_rate", row->rate[SIDE_BASE]);
	json_real(out, "new_rate", row->rate[SIDE_NEW]);
	json_string(out, "measure", row->inclusive ? "total" : "self");
	json_string(out, "basis", row->by_rate ? "rate" : "share");
	json_real(out, "change_pct", round(row->change_percent * 1e6) / 1e6);
	json_null(out, "q_value");
	json_null(out, "significant");
	json_close(out, '}');
}

void diff_put_json(struct diff *diff, size_t max_nodes, struct buffer *out)
{
	static const char *const per[] = {[RATE_PER_SECOND] = "second", [RATE_PER_RUN] = "run"};

	json_open(out, NULL, '{');
	json_string(out, "summary", buffer_text(&diff->summary));
	json_null(out, "verdict");
	answer_put_json(&diff->answer, out);
	json_string(out, "rate_per", per[diff->rate_basis]);
	put_side(&diff->answer, "base", SIDE_BASE, out);
	put_side(&diff->answer, "new", SIDE_NEW, out);
	json_open(out, "rows", '[');
	ARRAY_FOREACH(row, diff->rows)
		put_row(row, diff->answer.outline.scale, out);
	json_close(out, ']');
	if (max_nodes) {
		json_open(out, "tree", '{');
		outline_put_json(&diff->answer.outline, max_nodes, true, out);
		json_close(out, '}');
	}
	json_close(out, '}');
}
