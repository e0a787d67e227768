#include "cli/command.h"
#include "cli/database.h"
#include "cli/picture_output.h"
#include "cli/reading.h"
#include "cli/remote.h"

static const struct flag flags[] = {
	{"by", "KEY", "a series for each process, thread, task or label:KEY", 0},
	{"top", "N", "how many series, besides one for the rest (default: 10; 0 for 200)", 0},
	{"buckets", "N", "at most this many steps (default: 61 in a table, otherwise 200)", 0},
	{0},
};

static int read_words(const struct arguments *args, enum output_format format,
                      struct timeline_words *ret, struct error *err)
{
	int64_t buckets =
		format == OUTPUT_TABLE ? TIMELINE_TABLE_BUCKETS : TIMELINE_DEFAULT_BUCKETS;
	int64_t top = TIMELINE_DEFAULT_SERIES;
	int status = arguments_number(args, "buckets", 1, TIMELINE_MAX_BUCKETS, &buckets, err)
	                     ?: arguments_number(args, "top", 0, TIMELINE_MAX_SERIES, &top, err);

	*ret = (struct timeline_words){arguments_get(args, "by"), buckets, top};
	return status;
}

static int run(const struct arguments *args, struct error *err)
{
	AUTO(store_closep) struct store *store = NULL;
	AUTO(timeline_release) struct timeline timeline = {0};
	AUTO(buffer_release) struct buffer out = {0};
	struct query query = arguments_query(args);
	struct timeline_words words;
	enum output_format format;

	if (arguments_format(args, &format, err) < 0 || read_words(args, format, &words, err) < 0 ||
	    database_open_for_reading(args, &store, err) < 0 ||
	    query_timeline(store, &query, &words, &timeline, err) < 0)
		return err->code;
	print_warnings(&timeline.answer);
	timeline_render(&timeline, format, &out);
	return output_write(&out, NULL, err);
}

const struct command timeline_command = {
	.name = "timeline",
	.summary = "Show the cost over time, whole or by a label",
	.examples = "  flamewell timeline --range 1d --by process\n"
		    "  flamewell timeline --focus parse --by label:host --format csv\n",
	.flags = {range_flags, filter_flags, flags, format_flags, timeout_flags, database_flags,
                  remote_flags},
	.run = run,
};
