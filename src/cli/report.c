#include "query/report.h"
#include "base/decimal.h"
#include "cli/command.h"
#include "cli/database.h"
#include "cli/reading.h"

static const struct flag flags[] = {
	{"by", "KEYS", "function (default), image, line, process, thread or label:KEY; a,b nests",
         0},
	{0},
};

static void add_value(struct table *table, const struct answer *answer, int64_t value)
{
	table_add(table, "%.1f%%", 100 * share_of(value, answer_total(answer, SIDE_NEW)));
	table_add(table, "%s",
	          value_text(decimal_to_double(value, answer->outline.scale), answer->unit).text);
}

static void put_table(const struct report *report, struct buffer *out)
{
	AUTO(table_release) struct table table = {.columns = "nnnntt"};
	const struct answer *answer = &report->answer;
	double incomplete = answer_incomplete_share(answer);

	put_extent(answer, SIDE_NEW, out);
	if (incomplete > 0)
		buffer_printf(out, "%.2f%% of it is in incomplete stacks\n", 100 * incomplete);
	if (!report->rows.count)
		return;
	table_add_headings(&table, "self %,self,total %,total,name,image");
	ARRAY_FOREACH(row, report->rows) {
		add_value(&table, answer, row->self);
		add_value(&table, answer, row->total);
		table_add(&table, "%*s%s", 2 * (int)row->level, "", row->name);
		table_add(&table, "%s", row->image);
	}
	buffer_putc(out, '\n');
	table_put(&table, OUTPUT_TABLE, out);
	if (report->rows_left_out)
		buffer_printf(out, "and %zu more; --top 0 shows all\n", report->rows_left_out);
}

static void put_csv(const struct report *report, struct buffer *out)
{
	bool nested = report->levels > 1;
	bool estimated = answer_is_estimated(&report->answer);
	AUTO(table_release) struct table table = {0};

	table.columns = nested && estimated ? "ttnnnn" : nested || estimated ? "ttnnn" : "ttnn";
	table_add_headings(&table,
	                   nested ? "name,image,self,total,level" : "name,image,self,total");
	if (estimated)
		table_add_headings(&table, "estimated");
	ARRAY_FOREACH(row, report->rows) {
		table_add(&table, "%s", row->name);
		table_add(&table, "%s", row->image);
		table_add_decimal(&table, row->self, report->answer.outline.scale);
		table_add_decimal(&table, row->total, report->answer.outline.scale);
		if (nested)
			table_add(&table, "%u", row->level);
		if (estimated)
			table_add(&table, "true");
	}
	table_put(&table, OUTPUT_CSV, out);
}

static int run(const struct arguments *args, struct error *err)
{
	AUTO(store_closep) struct store *store = NULL;
	AUTO(report_release) struct report report = {0};
	AUTO(buffer_release) struct buffer out = {0};
	struct query query = arguments_query(args);
	enum output_format format;
	size_t top;

	if (arguments_format(args, &format, err) < 0 ||
	    arguments_top(args, format, &top, err) < 0 ||
	    database_open_for_reading(args, &store, err) < 0 ||
	    query_report(store, &query, arguments_get(args, "by"), top, &report, err) < 0)
		return err->code;
	print_warnings(&report.answer);
	if (format == OUTPUT_JSON) {
		report_put_json(&report, &out);
		buffer_putc(&out, '\n');
	} else {
		(format == OUTPUT_CSV ? put_csv : put_table)(&report, &out);
	}
	return output_write(&out, NULL, err);
}

const struct command report_command = {
	.name = "report",
	.summary = "Rank functions, lines, images or processes by what they cost",
	.examples = "  flamewell report --range 1h --where comm=nginx\n"
		    "  flamewell report --range @last --by process,function --top 5\n",
	.flags = {range_flags, filter_flags, flags, top_flags, format_flags, database_flags},
	.run = run,
};
