#include "cli/command.h"
#include "cli/database.h"
#include "cli/picture_output.h"
#include "cli/reading.h"
#include "cli/remote.h"

static const struct flag flags[] = {
	{"lines", "N", "fit a table into this many lines; 0 for one each second (default: 60)", 0},
	{0},
};

static int run(const struct arguments *args, struct error *err)
{
	AUTO(store_closep) struct store *store = NULL;
	AUTO(heatmap_release) struct heatmap heatmap = {0};
	AUTO(buffer_release) struct buffer out = {0};
	struct query query = arguments_query(args);
	int64_t lines = HEATMAP_TABLE_LINES;
	enum output_format format;

	if (arguments_format(args, &format, err) < 0 ||
	    arguments_number(args, "lines", 0, INT32_MAX, &lines, err) < 0 ||
	    database_open_for_reading(args, &store, err) < 0 ||
	    query_heatmap(store, &query, &heatmap, err) < 0)
		return err->code;
	print_warnings(&heatmap.answer);
	heatmap_render(&heatmap, lines, format, &out);
	return output_write(&out, NULL, err);
}

const struct command heatmap_command = {
	.name = "heatmap",
	.summary = "Show the cost of each 20 ms, to find short and periodic spikes",
	.examples = "  flamewell heatmap --range 1m --where comm=nginx\n"
		    "  flamewell report --range 1m --where comm=nginx --subsecond 200ms..300ms\n",
	.flags = {range_flags, filter_flags, flags, format_flags, timeout_flags, database_flags,
                  remote_flags},
	.run = run,
};
