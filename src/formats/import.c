#include "formats/import.h"

#include "formats/folded.h"
#include "formats/ftrace.h"

/* A file is folded stacks unless one of these first lines is a kernel trace's. */
#define TELLING_LINES 1000

struct importer {
	struct line_reader lines;
	struct batch *batch;
	bool is_trace;
	struct folded folded;
	struct ftrace trace;
};

int import_options_set_time(struct import_options *options, const char *at, const char *duration,
                            struct time_context context, struct error *err)
{
	int64_t length = 0;

	if (duration && duration_parse(duration, &length, err) < 0)
		return err->code;
	options->start = MAX(context.now - length, 0);
	options->has_start = at != NULL;
	if (at && time_parse(at, context, &options->start, err) < 0)
		return err->code;
	if (length >= INT64_MAX - options->start)
		return error_set(
			err, -EINVAL,
			"the profile would end after the year 2262: check its time and duration");
	options->end = options->start + length;
	return 0;
}

static int start_batch(struct importer *importer)
{
	batch_free(importer->batch);
	importer->folded.batch = importer->trace.batch = importer->batch = batch_new();
	return importer->batch ? 0 : -ENOMEM;
}

static int read_line(struct line_reader *reader, char *line, struct error *err)
{
	struct importer *importer = CONTAINER_OF(reader, struct importer, lines);

	if (!importer->is_trace && reader->number <= TELLING_LINES && ftrace_recognises(line)) {
		importer->is_trace = true;
		if (start_batch(importer) < 0) /* the lines so far were a heading */
			return error_nomem(err);
	}
	return importer->is_trace ? ftrace_read_line(&importer->trace, line, reader->number, err)
	                          : folded_read_line(&importer->folded, line, reader->number, err);
}

struct importer *importer_new(void)
{
	struct importer *importer = calloc(1, sizeof(*importer));

	if (!importer)
		return NULL;
	importer->lines.on_line = read_line;
	if (start_batch(importer) < 0)
		free(TAKE_PTR(importer));
	return importer;
}

void importer_free(struct importer *importer)
{
	if (!importer)
		return;
	line_reader_release(&importer->lines);
	batch_free(importer->batch);
	ARRAY_FREE(importer->folded.counts);
	ARRAY_FREE(importer->trace.events);
	free(importer);
}

int importer_feed(struct importer *importer, const void *bytes, size_t size, struct error *err)
{
	return line_reader_feed(&importer->lines, bytes, size, err);
}

int importer_finish(struct importer *importer, const struct import_options *options,
                    struct batch **ret, struct buffer *warning, struct error *err)
{
	struct batch *batch;

	if (line_reader_finish(&importer->lines, err) < 0 ||
	    (importer->is_trace ? ftrace_finish(&importer->trace, options, warning, err)
	                        : folded_finish(&importer->folded, options, warning, err)) < 0)
		return err->code;
	batch = importer->batch;
	batch->origin = ORIGIN_IMPORT;
	batch->host = batch_string(batch, labels_get(options->labels, "host"));
	if (batch_failed(batch))
		return error_nomem(err);
	*ret = TAKE_PTR(importer->batch);
	return 0;
}
