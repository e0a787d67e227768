#include <math.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/database.h"
#include "cli/reading.h"
#include "query/diff.h"

static void add_row(struct table *table, const struct diff *diff, const struct diff_row *row)
{
	if (isnan(row->change_percent))
		table_add(table, "new");
	else
		table_add(table, "%+.1f%%", row->change_percent);
	table_add(table, "%s %s", row->inclusive ? "total" : "self",
	          row->by_rate ? "rate" : "share");
	table_add(table, "%.1f%%", 100 * row->share[SIDE_BASE]);
	table_add(table, "%.1f%%", 100 * row->share[SIDE_NEW]);
	for (int side = SIDE_BASE; side >= SIDE_NEW; side--)
		table_add(table, "%s",
		          diff->rate_basis == RATE_NONE
		                  ? "-"
		                  : diff_rate_text(diff, row->rate[side]).text);
	table_add(table, "%s", row->name);
	table_add(table, "%s", row->image);
}

static void put_table(const struct diff *diff, struct buffer *out)
{
	AUTO(table_release) struct table table = {.columns = "ntnnnntt"};

	text_put_printable(out, buffer_text(&diff->summary));
	buffer_puts(out, "\n\nbase  ");
	put_extent(&diff->answer, SIDE_BASE, out);
	buffer_puts(out, "new   ");
	put_extent(&diff->answer, SIDE_NEW, out);
	if (!diff->rows.count)
		return;
	table_add_headings(&table,
	                   diff->rate_basis == RATE_PER_RUN
	                           ? "change,in,base %,new %,base/run,new/run,name,image"
	                           : "change,in,base %,new %,base rate,new rate,name,image");
	ARRAY_FOREACH(row, diff->rows)
		add_row(&table, diff, row);
	buffer_putc(out, '\n');
	table_put(&table, OUTPUT_TABLE, out);
	buffer_puts(out, "\nChanges are ranked by size. They are not tested against noise.\n");
}

static void add_real(struct table *table, double value)
{
	if (isfinite(value))
		table_add(table, "%.9g", value);
	else
		table_add(table, "%s", "");
}

static void put_csv(const struct diff *diff, struct buffer *out)
{
	bool estimated = answer_is_estimated(&diff->answer);
	AUTO(table_release)
	struct table table = {.columns = estimated ? "ttnnnnnnttnt" : "ttnnnnnnttn"};

	table_add_headings(&table, "name,image,base,new,base_share,new_share,base_rate,new_rate,"
	                           "measure,basis,change_pct");
	if (estimated)
		table_add_headings(&table, "estimated");
	ARRAY_FOREACH(row, diff->rows) {
		table_add(&table, "%s", row->name);
		table_add(&table, "%s", row->image);
		table_add_decimal(&table, row->value[SIDE_BASE], diff->answer.outline.scale);
		table_add_decimal(&table, row->value[SIDE_NEW], diff->answer.outline.scale);
		add_real(&table, row->share[SIDE_BASE]);
		add_real(&table, row->share[SIDE_NEW]);
		add_real(&table, row->rate[SIDE_BASE]);
		add_real(&table, row->rate[SIDE_NEW]);
		table_add(&table, "%s", row->inclusive ? "total" : "self");
		table_add(&table, "%s", row->by_rate ? "rate" : "share");
		add_real(&table, row->change_percent);
		if (estimated)
			table_add(&table, "true");
	}
	table_put(&table, OUTPUT_CSV, out);
}

static int run(const struct arguments *args, struct error *err)
{
	AUTO(store_closep) struct store *store = NULL;
	AUTO(diff_release) struct diff diff = {0};
	AUTO(buffer_release) struct buffer out = {0};
	struct query query = arguments_query(args);
	enum output_format format;
	size_t top;

	query.base = args->operands.items[0];
	query.range = args->operands.items[1];
	if (arguments_format(args, &format, err) < 0 ||
	    arguments_top(args, format, &top, err) < 0 ||
	    database_open_for_reading(args, &store, err) < 0 ||
	    query_diff(store, &query, top, &diff, err) < 0)
		return err->code;
	print_warnings(&diff.answer);
	if (format == OUTPUT_JSON) {
		diff_put_json(&diff, 0, &out);
		buffer_putc(&out, '\n');
	} else {
		(format == OUTPUT_CSV ? put_csv : put_table)(&diff, &out);
	}
	return output_write(&out, NULL, err);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "Compare two ranges, and rank what changed",
	.usage = "BASE NEW",
	.examples = "  flamewell diff now-25h..now-24h 1h\n"
		    "  flamewell diff @before @after\n",
	.flags = {filter_flags, top_flags, format_flags, database_flags},
	.min_operands = 2,
	.max_operands = 2,
	.run = run,
};
