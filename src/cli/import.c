#include <fcntl.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/database.h"
#include "formats/import.h"
#include "http/transfer.h"

static const struct flag flags[] = {
	{"type", "TYPE", "the type that folded stacks get (default: samples)", 0},
	{"label", "KEY=VALUE", "a label to put on them; may be repeated", 0},
	{"at", "TIME", "when the profile began (default: so that it ends now)", 0},
	{"duration", "DURATION", "how long it lasted; diffs then compare rates per second", 0},
	{0},
};

struct batches {
	ARRAY(struct batch *) all;
};

static void batches_release(struct batches *batches)
{
	ARRAY_FOREACH(batch, batches->all)
		batch_free(*batch);
	ARRAY_FREE(batches->all);
}

static int feed_file(struct importer *importer, const char *path, struct error *err)
{
	AUTO_CLOSE int fd =
		text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	char chunk[64 * KIB];
	ssize_t size = -1;

	while (fd >= 0 && (size = read(fd, chunk, sizeof(chunk))) > 0)
		if (importer_feed(importer, chunk, size, err) < 0)
			return err->code;
	return size < 0 ? error_set(err, system_error(), "%m") : 0;
}

static int read_file(const char *path, const struct import_options *options,
                     struct batches *batches, struct error *err)
{
	const char *name = text_equal(path, "-") ? "standard input" : path;
	AUTO(importer_freep) struct importer *importer = importer_new();
	AUTO(buffer_release) struct buffer warning = {0};

	if (!importer || ARRAY_PUSH(batches->all, NULL) < 0)
		return error_nomem(err);
	if (feed_file(importer, path, err) < 0 ||
	    importer_finish(importer, options, &ARRAY_LAST(batches->all), &warning, err) < 0)
		return error_set(err, err->code, "cannot import %s: %s; nothing was stored", name,
		                 err->message);
	if (warning.size)
		log_warning("%s: %s", name, buffer_text(&warning));
	return 0;
}

static void say_what_is_next(const struct arguments *args, const struct save *save, size_t files)
{
	AUTO(buffer_release) struct buffer db = {0};

	database_put_flag(args, &db);
	log_info("imported %zu file%s. Next: flamewell report --range @%s%s", files,
	         files == 1 ? "" : "s", save->name ?: "last", buffer_text(&db));
}

static int run(const struct arguments *args, struct error *err)
{
	struct import_options options = {.type = arguments_get(args, "type")};
	struct time_context context = {.now = wall_now(), .local = true};
	AUTO(buffer_release) struct buffer labels = {0};
	AUTO(batches_release) struct batches batches = {0};
	AUTO(store_closep) struct store *store = NULL;
	struct save save;

	if (options.type && !*options.type)
		return error_set(err, -EINVAL, "--type needs a name, such as wall");
	if (arguments_save(args, &save, err) < 0 || arguments_labels(args, &labels, err) < 0 ||
	    import_options_set_time(&options, arguments_get(args, "at"),
	                            arguments_get(args, "duration"), context, err) < 0)
		return err->code;
	options.labels = labels_in(&labels);
	ARRAY_FOREACH(path, args->operands)
		if (read_file(*path, &options, &batches, err) < 0)
			return err->code;
	if (database_open_for_writing(args, &store, err) < 0 ||
	    transfer_import(store, batches.all.items, batches.all.count, &save, err) < 0)
		return err->code;
	say_what_is_next(args, &save, batches.all.count);
	return 0;
}

const struct command import_command = {
	.name = "import",
	.summary = "Store folded stacks, or the GPU events of a kernel trace",
	.usage = "FILE... (- is stdin)",
	.examples = "  flamewell import before.folded --save before\n"
		    "  trace-cmd report | flamewell import -\n",
	.flags = {flags, save_flags, database_flags},
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.run = run,
};
