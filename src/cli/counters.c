#include "query/counters.h"
#include "cli/command.h"
#include "cli/counter_text.h"
#include "cli/database.h"
#include "cli/reading.h"
#include "cli/remote.h"

static const struct flag flags[] = {
	{"where", "MATCHERS", "choose by label: gpu=0000:03:00.0,comm=~\"ffmpeg.*\"", 0},
	{"name", "PATTERN", "keep only the counters whose name matches", 0},
	{"buckets", "N", "give means over time, in at most N steps, in place of summaries", 0},
	{0},
};

static void add_value(struct table *table, enum output_format format, double value,
                      const char *unit)
{
	if (format == OUTPUT_CSV)
		table_add(table, "%.15g", value);
	else
		table_add(table, "%s", counter_text(value, unit).text);
}

static void put_summaries(const struct counter_table *counters, enum output_format format,
                          struct buffer *out)
{
	AUTO(table_release) struct table table = {.columns = "tnnnntt"};

	table_add_headings(&table, "name,min,mean,max,last,unit,labels");
	ARRAY_FOREACH(series, counters->series) {
		double values[] = {series->min, counter_mean(series->all), series->max,
		                   series->last};

		table_add(&table, "%s", series->name);
		for (size_t i = 0; i < COUNT_OF(values); i++)
			add_value(&table, format, values[i], series->unit);
		table_add(&table, "%s", series->unit);
		table_add_labels(&table, series->labels);
	}
	table_put(&table, format, out);
}

static void put_buckets(const struct counter_table *counters, enum output_format format,
                        struct buffer *out)
{
	AUTO(table_release) struct table table = {.columns = "ttntt"};

	table_add_headings(&table, "time,name,mean,unit,labels");
	ARRAY_FOREACH(series, counters->series) {
		for (size_t i = 0; i < counters->bucket_count; i++) {
			if (!series->buckets[i].points)
				continue;
			table_add(&table, "%s",
			          time_text(counters->start + (int64_t)i * counters->step).text);
			table_add(&table, "%s", series->name);
			add_value(&table, format, counter_mean(series->buckets[i]), series->unit);
			table_add(&table, "%s", series->unit);
			table_add_labels(&table, series->labels);
		}
	}
	table_put(&table, format, out);
}

static int run(const struct arguments *args, struct error *err)
{
	AUTO(store_closep) struct store *store = NULL;
	AUTO(counter_table_release) struct counter_table counters = {0};
	AUTO(buffer_release) struct buffer out = {0};
	struct query query = arguments_query(args);
	enum output_format format;
	int64_t buckets = 0;

	if (arguments_format(args, &format, err) < 0 ||
	    arguments_number(args, "buckets", 0, COUNTERS_MAX_BUCKETS, &buckets, err) < 0 ||
	    database_open_for_reading(args, &store, err) < 0 ||
	    query_counters(store, &query, arguments_get(args, "name"), buckets, &counters, err) < 0)
		return err->code;
	print_warnings(&counters.answer);
	if (format == OUTPUT_JSON) {
		counter_table_put_json(&counters, &out);
		buffer_putc(&out, '\n');
	} else {
		(buckets ? put_buckets : put_summaries)(&counters, format, &out);
	}
	return output_write(&out, NULL, err);
}

const struct command counters_command = {
	.name = "counters",
	.summary = "Show stored GPU use, clocks, power, temperature, memory and event rates",
	.examples = "  flamewell counters --range 1h --where gpu=0000:03:00.0\n"
		    "  flamewell counters --name 'busy|power' --buckets 60 --format csv\n",
	.flags = {range_flags, flags, format_flags, timeout_flags, database_flags, remote_flags},
	.run = run,
};
