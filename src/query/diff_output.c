#include <math.h>

#include "base/json.h"
#include "query/diff.h"
#include "query/flamegraph.h"

static void put_side(const struct diff *diff, const char *key, enum side side, struct buffer *out)
{
	const struct answer *answer = &diff->answer;
	const struct extent *extent = &answer->sides[side];

	json_open(out, key, '{');
	json_time(out, "from", extent->time.from);
	json_time(out, "to", extent->time.to);
	json_decimal(out, "total", answer_total(answer, side), answer->outline.scale);
	json_integer(out, "samples", extent->samples);
	json_integer(out, "lost", extent->lost);
	json_bool(out, "estimated", extent->estimated);
	json_decimal(out, "seconds", extent->covered, 9);
	json_integer(out, "runs", (int64_t)diff->runs[side]);
	json_integer(out, "slices", (int64_t)diff->trial.sides[side].count);
	json_close(out, '}');
}

static void put_row(const struct diff *diff, const char *key, const struct diff_row *row,
                    struct buffer *out)
{
	unsigned scale = diff->answer.outline.scale;

	json_open(out, key, '{');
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
	json_real(out, "q_value", diff->verdict == VERDICT_NONE ? NAN : row->q_value);
	if (diff->verdict == VERDICT_NONE)
		json_null(out, "significant");
	else
		json_bool(out, "significant", row->significant);
	json_close(out, '}');
}

static void put_gate(const struct diff *diff, struct buffer *out)
{
	static const char *const results[] = {
		[GATE_PASS] = "pass", [GATE_FAIL] = "fail", [GATE_UNDECIDED] = "undecided"};

	json_open(out, "gate", '{');
	json_string(out, "result", results[diff->gate.gate]);
	json_string(out, "reason", buffer_text(&diff->gate_reason));
	json_close(out, '}');
}

const char *diff_verdict_name(const struct diff *diff)
{
	static const char *const names[] = {[VERDICT_UNCHANGED] = "unchanged",
	                                    [VERDICT_CHANGED] = "changed",
	                                    [VERDICT_IMPROVEMENT] = "improvement",
	                                    [VERDICT_REGRESSION] = "regression"};

	return names[diff->verdict];
}

void diff_put_json(struct diff *diff, size_t max_nodes, struct buffer *out)
{
	static const char *const per[] = {
		[RATE_PER_SECOND] = "second", [RATE_PER_RUN] = "run", [RATE_LEVEL] = NULL};

	json_open(out, NULL, '{');
	json_string(out, "summary", buffer_text(&diff->summary));
	json_string(out, "verdict", diff_verdict_name(diff));
	if (diff->has_gate)
		put_gate(diff, out);
	json_string(out, "drift", diff->drift);
	json_open(out, "path", '[');
	ARRAY_FOREACH(name, diff->path)
		json_string(out, NULL, *name);
	json_close(out, ']');
	answer_put_json(&diff->answer, out);
	json_string(out, "rate_per", per[diff->trial.rate_basis]);
	put_side(diff, "base", SIDE_BASE, out);
	put_side(diff, "new", SIDE_NEW, out);
	if (diff->trial.rate_basis == RATE_NONE)
		json_null(out, "overall");
	else
		put_row(diff, "overall", &diff->overall, out);
	json_open(out, "rows", '[');
	ARRAY_FOREACH(row, diff->rows)
		put_row(diff, NULL, row, out);
	json_close(out, ']');
	if (max_nodes) {
		json_open(out, "tree", '{');
		diff->answer.outline.significant =
			diff->verdict == VERDICT_NONE ? NULL : diff->significant;
		outline_put_json(&diff->answer.outline, max_nodes, true, out);
		json_close(out, '}');
	}
	json_close(out, '}');
}
