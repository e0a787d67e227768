#include "query/regressions.h"

#include <math.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/database.h"
#include "cli/reading.h"
#include "cli/remote.h"

#define LISTED_DEPLOYMENTS 10
#define SUGGESTED_DIFFS 3

static struct short_text second_text(int64_t time)
{
	return time_text(time / NS_PER_SECOND * NS_PER_SECOND);
}

static void start_note(struct buffer *notes, const char *words)
{
	buffer_printf(notes, "%s%s", notes->size ? "; " : "", words);
}

static void put_hosts(const struct change *change, const char *between, struct buffer *out)
{
	for (size_t i = 0; i < MIN(change->host_count, REGRESSIONS_MAX_HOSTS); i++)
		buffer_printf(out, "%s%s", i ? between : "", change->hosts[i]);
}

static void put_notes(const struct change *change, struct buffer *notes)
{
	if (change->deployment) {
		start_note(notes, "deployment of ");
		buffer_printf(notes, "%s %.12s", change->deployment->image,
		              change->deployment->new_build);
	}
	if (change->host_count) {
		start_note(notes, "on ");
		put_hosts(change, ", ", notes);
		buffer_puts(notes, change->host_count > REGRESSIONS_MAX_HOSTS ? " and more" : "");
	}
	if (change->within) {
		start_note(notes, "part of ");
		buffer_puts(notes, change->within);
	}
	if (change->until) {
		start_note(notes, "until ");
		buffer_puts(notes, second_text(change->until).text);
	}
}

static void add_row(struct table *table, const struct regressions *result,
                    const struct change *change)
{
	AUTO(buffer_release) struct buffer notes = {0};

	put_notes(change, &notes);
	table_add(table, "%s", second_text(change->at).text);
	table_add(table, "%s", duration_text((double)change_uncertainty(change)).text);
	table_add(table, "%s%s", change->cost > 0 ? "+" : "",
	          regressions_rate_text(result, change->cost).text);
	if (isnan(change->change_percent))
		table_add(table, "new");
	else
		table_add(table, "%+.0f%%", change->change_percent);
	table_add(table, "%s %s", change->inclusive ? "total" : "self",
	          change->by_rate ? "rate" : "share");
	table_add(table, "%.1f%%", 100 * change->share[BEFORE]);
	table_add(table, "%.1f%%", 100 * change->share[AFTER]);
	table_add(table, "%.1g", change->q_value);
	table_add(table, "%s", change->name);
	table_add(table, "%s", change->image);
	table_add(table, "%s", buffer_text(&notes));
	table->cells.failed |= notes.failed;
}

static void put_rows(const struct regressions *result, struct buffer *out)
{
	AUTO(table_release) struct table table = {.columns = "tnnntnnnttt"};

	if (!result->functions.list.count && !result->totals.list.count)
		return;
	table_add_headings(&table, "at,+/-,cost,change,in,before,after,q,name,image,notes");
	ARRAY_FOREACH(change, result->functions.list)
		add_row(&table, result, change);
	ARRAY_FOREACH(change, result->totals.list)
		add_row(&table, result, change);
	buffer_putc(out, '\n');
	table_put(&table, OUTPUT_TABLE, out);
	if (result->rows_left_out)
		buffer_printf(out, "%zu more: --top 0 shows all.\n", result->rows_left_out);
}

static void put_deployments(const struct deployments *deployments, struct buffer *out)
{
	AUTO(table_release) struct table table = {.columns = "ttttt"};
	size_t count = deployments->list.count, first = count - MIN(count, LISTED_DEPLOYMENTS);

	if (!count)
		return;
	table_add_headings(&table, "deployed,image,old build,new build,host");
	for (size_t i = first; i < count; i++) {
		const struct deployment *deployment = &deployments->list.items[i];

		table_add(&table, "%s", second_text(deployment->first.from).text);
		table_add(&table, "%s", deployment->image);
		table_add(&table, "%.12s", deployment->old_build);
		table_add(&table, "%.12s", deployment->new_build);
		if (deployment->host_count > 1)
			table_add(&table, "%s and %zu more", deployment->host,
			          deployment->host_count - 1);
		else
			table_add(&table, "%s", deployment->host);
	}
	buffer_putc(out, '\n');
	table_put(&table, OUTPUT_TABLE, out);
	if (first)
		buffer_printf(out, "%zu earlier: --format json lists all.\n", first);
}

static void put_diffs(const struct changes *changes, struct buffer *out)
{
	size_t shown = 0;

	ARRAY_FOREACH(change, changes->list) {
		bool is_new = true;

		for (const struct change *earlier = changes->list.items; earlier < change;
		     earlier++)
			is_new &= change->window.to <= earlier->window.from ||
			          change->window.from >= earlier->window.to;
		if (!is_new || shown == SUGGESTED_DIFFS)
			continue;
		buffer_puts(out,
		            shown++ ? "" : "\nWith the same filters, these show the changes:\n");
		buffer_printf(out, "  flamewell diff %s %s\n", change->ranges[BEFORE],
		              change->ranges[AFTER]);
	}
}

static void put_table(const struct regressions *result, struct buffer *out)
{
	text_put_printable(out, buffer_text(&result->summary));
	buffer_puts(out, "\n\n");
	put_extent(&result->answer, SIDE_NEW, out);
	if (result->judged) {
		buffer_printf(out, "%zu functions in %zu slices of %s; a change would show from ",
		              result->functions_tested, result->slices,
		              duration_text((double)result->slice_length).text);
		put_time_range(result->searched, out);
	}
	if (result->has_passing)
		buffer_puts(out, "Spikes and changes that recur were seen, and are not listed.\n");
	put_rows(result, out);
	put_deployments(&result->deployments, out);
	put_diffs(result->functions.list.count ? &result->functions : &result->totals, out);
}

static void add_csv_row(struct table *table, const struct change *change)
{
	const double numbers[] = {change->share[BEFORE], change->share[AFTER], change->q_value,
	                          change->rate[BEFORE],  change->rate[AFTER],  change->cost,
	                          change->change_percent};
	AUTO(buffer_release) struct buffer hosts = {0};

	put_hosts(change, " ", &hosts);
	table_add(table, "%s", change->name);
	table_add(table, "%s", change->image);
	table_add(table, "%s", time_text(change->at).text);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		table_add_real(table, numbers[i]);
	table_add(table, "%s", change->inclusive ? "total" : "self");
	table_add(table, "%s", change->by_rate ? "rate" : "share");
	table_add(table, "%s", time_text(change->window.from).text);
	table_add(table, "%s", time_text(change->window.to).text);
	table_add(table, "%s", change->until ? time_text(change->until).text : "");
	table_add(table, "%s", change->within ?: "");
	table_add(table, "%s", buffer_text(&hosts));
	table_add(table, "%s", change->deployment ? change->deployment->new_build : "");
	table_add(table, "%s", change->ranges[BEFORE]);
	table_add(table, "%s", change->ranges[AFTER]);
	table->cells.failed |= hosts.failed;
}

static void put_csv(const struct regressions *result, struct buffer *out)
{
	AUTO(table_release) struct table table = {.columns = "tttnnnnnnntttttttttt"};

	table_add_headings(&table, "name,image,at,before_share,after_share,q_value,before_rate,"
	                           "after_rate,cost,change_pct,measure,basis,earliest,latest,until,"
	                           "within,hosts,build_id,base,range");
	ARRAY_FOREACH(change, result->functions.list)
		add_csv_row(&table, change);
	table_put(&table, OUTPUT_CSV, out);
}

static void render(const struct regressions *result, enum output_format format, struct buffer *out)
{
	if (format == OUTPUT_JSON) {
		regressions_put_json(result, out);
		buffer_putc(out, '\n');
	} else {
		(format == OUTPUT_CSV ? put_csv : put_table)(result, out);
	}
}

static int run(const struct arguments *args, struct error *err)
{
	AUTO(store_closep) struct store *store = NULL;
	AUTO(regressions_release) struct regressions result = {0};
	AUTO(buffer_release) struct buffer out = {0};
	struct query query = arguments_query(args);
	enum output_format format;
	size_t top;

	if (arguments_format(args, &format, err) < 0 ||
	    arguments_top(args, format, &top, err) < 0 ||
	    database_open_for_reading(args, &store, err) < 0 ||
	    query_regressions(store, &query, top, &result, err) < 0)
		return err->code;
	print_warnings(&result.answer);
	render(&result, format, &out);
	return output_write(&out, NULL, err);
}

const struct command regressions_command = {
	.name = "regressions",
	.summary = "Find the functions whose level changed in a range, and when",
	.examples = "  flamewell regressions --range 24h\n"
		    "  flamewell regressions --range 7d --where unit=nginx.service\n",
	.flags = {range_flags, filter_flags, top_flags, format_flags, timeout_flags, database_flags,
                  remote_flags},
	.run = run,
};
