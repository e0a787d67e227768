#include <sys/stat.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/database.h"
#include "cli/reading.h"
#include "cli/remote.h"
#include "http/transfer.h"

static const struct flag flags[] = {
	{"format", "FORMAT", EXPORT_FORMAT_NAMES " (default: by FILE's ending, or folded)", 0},
	{"output", "FILE", "where to write (default: stdout)", 'o'},
	{0},
};

static bool same_file(const char *a, const char *b)
{
	struct stat x, y;

	return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static int run(const struct arguments *args, struct error *err)
{
	const char *path = arguments_get(args, "output");
	AUTO(store_closep) struct store *store = NULL;
	AUTO(answer_release) struct answer answer = {0};
	AUTO(buffer_release) struct buffer out = {0};
	struct query query = arguments_query(args);
	const struct export_format *format;

	if (path && same_file(path, database_path(args)))
		return error_set(err, -EINVAL, "%s is the database itself: write to another file",
		                 path);
	if (export_format_find(arguments_get(args, "format") ?: export_format_guess(path), &format,
	                       err) < 0 ||
	    database_open_for_reading(args, &store, err) < 0 ||
	    transfer_export(store, &query, format, &answer, &out, err) < 0)
		return err->code;
	print_warnings(&answer);
	return output_write(&out, path, err);
}

const struct command export_command = {
	.name = "export",
	.summary = "Write folded stacks, a flame graph, a table or a flamewell file",
	.examples = "  flamewell export --range 1h --format svg -o last-hour.svg\n"
		    "  flamewell export --range @last -o baseline.flamewell\n",
	.flags = {range_flags, filter_flags, flags, timeout_flags, database_flags, remote_flags},
	.run = run,
};
