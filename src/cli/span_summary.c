#include "cli/span_summary.h"

#include "base/text.h"

#define SUM_COLUMNS "nnnnnnnnnn"
#define SUM_HEADINGS "calls,total,self,self %,min,p50,p99,max,wait,bytes"

const struct flag group_flags[] = {
	{"group", "PATTERN", "in a summary, merge the domains that match; may be repeated", 0},
	{0},
};

const char *arguments_group(const struct arguments *args, struct buffer *joined)
{
	return arguments_join(args, "group", joined) ? buffer_text(joined) : NULL;
}

void span_table_add_duration(struct table *table, int64_t duration, bool estimated)
{
	table_add(table, "%s%s", estimated ? "~" : "", duration_text((double)duration).text);
}

void span_table_add_size(struct table *table, int64_t bytes)
{
	table_add(table, "%s", bytes ? size_text((double)bytes).text : "");
}

static void add_totals(struct table *table, const struct span_sum *sum)
{
	table_add_decimal(table, sum->calls, 0);
	span_table_add_duration(table, sum->total, sum->estimated);
	span_table_add_duration(table, sum->self, sum->estimated);
	table_add(table, "%.1f%%", 100 * sum->share);
}

static void add_sum(struct table *table, const struct span_sum *sum)
{
	int64_t times[] = {sum->min, sum->p50, sum->p99, sum->max, sum->wait};

	add_totals(table, sum);
	for (size_t i = 0; i < COUNT_OF(times); i++)
		span_table_add_duration(table, times[i], sum->estimated);
	span_table_add_size(table, sum->bytes);
}

void span_summary_put_names(const struct spans *spans, struct buffer *out)
{
	AUTO(table_release) struct table table = {.columns = SUM_COLUMNS "tt"};

	table_add_headings(&table, SUM_HEADINGS ",domain,name");
	ARRAY_FOREACH(sum, spans->sums) {
		add_sum(&table, sum);
		table_add(&table, "%s", spans_text(spans, sum->domain));
		table_add(&table, "%s", spans_text(spans, sum->name));
	}
	table_put(&table, OUTPUT_TABLE, out);
}

static void put_domain(const struct spans *spans, uint32_t domain, size_t top, struct buffer *out)
{
	AUTO(table_release) struct table table = {.columns = SUM_COLUMNS "t"};
	size_t count = 0;

	table_add_headings(&table, SUM_HEADINGS ",name");
	ARRAY_FOREACH(sum, spans->sums) {
		if (sum->domain != domain || count++ >= top)
			continue;
		add_sum(&table, sum);
		table_add(&table, "%s", spans_text(spans, sum->name));
	}
	buffer_putc(out, '\n');
	text_put_printable(out, spans_text(spans, domain));
	buffer_puts(out, ":\n");
	table_put(&table, OUTPUT_TABLE, out);
	if (count > top)
		buffer_printf(out, "and %zu more; flamewell spans --summary --top 0 shows all\n",
		              count - top);
}

void span_summary_put_domains(const struct spans *spans, size_t top, struct buffer *out)
{
	AUTO(table_release) struct table table = {.columns = "nnnnt"};

	table_add_headings(&table, "calls,total,self,self %,domain");
	ARRAY_FOREACH(domain, spans->domains) {
		add_totals(&table, domain);
		table_add(&table, "%s", spans_text(spans, domain->domain));
	}
	table_put(&table, OUTPUT_TABLE, out);
	ARRAY_FOREACH(domain, spans->domains)
		put_domain(spans, domain->domain, top, out);
}
