#include "cli/input_file.h"

#include <fcntl.h>

#include "base/log.h"
#include "base/text.h"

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

int input_file_read(const char *path, const struct import_options *options, struct intake *intake,
                    struct error *err)
{
	const char *name = text_equal(path, "-") ? "standard input" : path;
	AUTO(importer_freep) struct importer *importer = importer_new();
	AUTO(buffer_release) struct buffer warning = {0};

	if (!importer)
		return error_nomem(err);
	if (feed_file(importer, path, err) < 0 ||
	    importer_finish_into(importer, options, intake, &warning, err) < 0)
		return error_set(err, err->code, "cannot import %s: %s", name, err->message);
	if (warning.size)
		log_warning("%s: %s", name, buffer_text(&warning));
	return 0;
}
