#include <math.h>

#include "base/json.h"
#include "base/text.h"
#include "query/regressions.h"
#include "query/regressions_steps.h"

struct short_text regressions_rate_text(const struct regressions *result, double rate)
{
	const struct answer *answer = &result->answer;
	const char *sign = rate < 0 ? "-" : "";
	struct short_text out = {"-"};

	if (isnan(rate))
		return out;
	if (text_equal(answer->type, "cpu") && text_equal(answer->unit, "nanoseconds"))
		(void)snprintf(out.text, sizeof(out.text), "%.*f cores",
		               fabs(rate) < 0.01 * NS_PER_SECOND ? 4 : 3, rate / NS_PER_SECOND);
	else
		(void)snprintf(out.text, sizeof(out.text), "%s%.40s%s", sign,
		               value_text(fabs(rate), answer->unit).text,
		               result->is_level ? "" : "/s");
	return out;
}

int64_t change_uncertainty(const struct change *change)
{
	return MAX(change->at - change->window.from, change->window.to - change->at);
}

static struct short_text second_text(int64_t time)
{
	return time_text(time / NS_PER_SECOND * NS_PER_SECOND);
}

static void put_when(const struct change *change, struct buffer *out)
{
	buffer_printf(out, " at %s, give or take %s", second_text(change->at).text,
	              duration_text((double)change_uncertainty(change)).text);
	for (size_t i = 0; i < MIN(change->host_count, 2); i++)
		buffer_printf(out, i ? " and %s" : ", on %s", change->hosts[i]);
	if (change->host_count > 2)
		buffer_printf(out, " and %zu more", change->host_count - 2);
	if (change->deployment)
		buffer_printf(out, ", when build %.12s of %s was deployed",
		              change->deployment->new_build, change->deployment->image);
	if (change->until)
		buffer_printf(out, "; it went back at %s", second_text(change->until).text);
}

static void put_function(const struct regressions *result, const struct change *change,
                         struct buffer *out)
{
	buffer_printf(out, "%s%s%s ", change->grew ? "" : "No function grew; ", change->name,
	              change->inclusive ? ", with its callees," : "");
	if (isnan(change->change_percent))
		buffer_puts(out, "appeared with");
	else
		buffer_printf(out, "%s from %.1f%% to", change->grew ? "grew" : "shrank",
		              100 * change->share[BEFORE]);
	buffer_printf(out, " %.1f%% of %s", 100 * change->share[AFTER], result->answer.type);
	if (!isnan(change->cost))
		buffer_printf(out, " (%s%s)", change->grew ? "+" : "",
		              regressions_rate_text(result, change->cost).text);
	put_when(change, out);
}

void regressions_summarize(struct regressions *result)
{
	const struct change *total = NULL;
	struct buffer *out = &result->summary;

	ARRAY_FOREACH(change, result->totals.list)
		if (!total || change->cost > total->cost)
			total = change;
	if (!result->judged) {
		buffer_printf(out,
		              "Too little data for a scan: it needs samples in %d windows, and the "
		              "range has %zu. "
		              "Choose a longer range, or compare two with diff",
		              STEPS_MIN_POINTS, result->slices);
	} else if (result->functions.list.count) {
		put_function(result, &result->functions.list.items[0], out);
	} else if (total) {
		buffer_printf(out, "No function stands out, but all of %s went from %s to %s",
		              result->answer.type,
		              regressions_rate_text(result, total->rate[BEFORE]).text,
		              regressions_rate_text(result, total->rate[AFTER]).text);
		put_when(total, out);
	} else {
		buffer_puts(out, "No function's level changed by more than its noise");
	}
	buffer_puts(out, answer_is_estimated(&result->answer) ? " (estimated)." : ".");
}

static void put_deployment(const struct deployment *deployment, const char *key, struct buffer *out)
{
	json_open(out, key, '{');
	json_time(out, "at", deployment->first.from);
	json_time(out, "done_by", deployment->last);
	json_string(out, "image", deployment->image);
	json_string(out, "old_build_id", deployment->old_build);
	json_string(out, "build_id", deployment->new_build);
	json_string(out, "host", deployment->host);
	json_integer(out, "host_count", (int64_t)deployment->host_count);
	json_close(out, '}');
}

static void put_change(const struct change *change, struct buffer *out)
{
	json_open(out, NULL, '{');
	json_string(out, "name", change->name);
	json_string(out, "image", change->image);
	json_time(out, "at", change->at);
	json_time(out, "earliest", change->window.from);
	json_time(out, "latest", change->window.to);
	json_string(out, "until", change->until ? time_text(change->until).text : NULL);
	json_string(out, "direction", change->grew ? "up" : "down");
	json_real(out, "before_share", change->share[BEFORE]);
	json_real(out, "after_share", change->share[AFTER]);
	json_real(out, "before_rate", change->rate[BEFORE]);
	json_real(out, "after_rate", change->rate[AFTER]);
	json_real(out, "cost", change->cost);
	json_string(out, "measure", change->inclusive ? "total" : "self");
	json_string(out, "basis", change->by_rate ? "rate" : "share");
	json_real(out, "change_pct", change->change_percent);
	json_real(out, "q_value", change->q_value);
	json_string(out, "within", change->within);
	json_open(out, "hosts", '[');
	for (size_t i = 0; i < MIN(change->host_count, REGRESSIONS_MAX_HOSTS); i++)
		json_string(out, NULL, change->hosts[i]);
	json_close(out, ']');
	if (change->deployment)
		put_deployment(change->deployment, "deployment", out);
	else
		json_null(out, "deployment");
	json_string(out, "base", change->ranges[BEFORE]);
	json_string(out, "range", change->ranges[AFTER]);
	json_close(out, '}');
}

static void put_changes(const struct changes *changes, const char *key, struct buffer *out)
{
	json_open(out, key, '[');
	ARRAY_FOREACH(change, changes->list)
		put_change(change, out);
	json_close(out, ']');
}

static const char *verdict_of(const struct regressions *result)
{
	if (!result->judged)
		return NULL;
	if (!result->functions.list.count)
		return result->totals.list.count ? "total" : "unchanged";
	return result->functions.list.items[0].grew ? "regression" : "improvement";
}

void regressions_put_json(const struct regressions *result, struct buffer *out)
{
	json_open(out, NULL, '{');
	json_string(out, "summary", buffer_text(&result->summary));
	json_string(out, "verdict", verdict_of(result));
	answer_put_json(&result->answer, out);
	json_integer(out, "slices", (int64_t)result->slices);
	json_integer(out, "functions_tested", (int64_t)result->functions_tested);
	json_string(out, "searched_from",
	            result->judged ? time_text(result->searched.from).text : NULL);
	json_string(out, "searched_to",
	            result->judged ? time_text(result->searched.to).text : NULL);
	json_bool(out, "passing_changes", result->has_passing);
	put_changes(&result->functions, "rows", out);
	json_integer(out, "rows_left_out", (int64_t)result->rows_left_out);
	put_changes(&result->totals, "total_changes", out);
	json_open(out, "deployments", '[');
	ARRAY_FOREACH(deployment, result->deployments.list)
		put_deployment(deployment, NULL, out);
	json_close(out, ']');
	json_close(out, '}');
}
