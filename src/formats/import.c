#include "formats/import.h"

#include "base/text.h"
#include "formats/folded.h"
#include "formats/ftrace.h"

/* A file is folded stacks unless one of these first lines is a kernel trace's. */
#define TELLING_LINES 1000

struct importer {
	struct line_reader lines;
	struct batch *batch;
	bool has_begun, is_archive, is_trace;
	struct archive archive;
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
	archive_release(&importer->archive);
	batch_free(importer->batch);
	ARRAY_FREE(importer->folded.counts);
	ARRAY_FREE(importer->trace.events);
	free(importer);
}

int importer_feed(struct importer *importer, const void *bytes, size_t size, struct error *err)
{
	struct buffer *held = &importer->archive.bytes;

	/* No text starts with that byte, in UTF-8 or UTF-16. */
	if (size && !importer->has_begun) {
		importer->has_begun = true;
		importer->is_archive = *(const char *)bytes == ARCHIVE_MAGIC[0];
	}
	if (!importer->is_archive)
		return line_reader_feed(&importer->lines, bytes, size, err);
	if (held->size + size > ARCHIVE_MAX_BYTES)
		return error_set(err, -EFBIG, "it is larger than 1 GiB: export it in parts");
	buffer_append(held, bytes, size);
	return held->failed ? error_nomem(err) : 0;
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

static void note_batch(struct intake *intake, const struct batch *batch)
{
	intake->start = intake->type[0] ? MIN(intake->start, batch->start) : batch->start;
	intake->has_daemon_data |= batch->origin == ORIGIN_DAEMON;
	intake->end = MAX(intake->end, batch->end);
	text_copy(intake->type, sizeof(intake->type),
	          batch->default_type ? batch_text(batch, batch->default_type) : "cpu");
}

static int finish_archive(struct archive *archive, const struct import_options *options,
                          struct intake *intake, struct buffer *warning, struct error *err)
{
	if (archive_index(archive, warning, err) < 0)
		return err->code;
	/* A changed window would be taken for the original, or be counted beside it. */
	if (options->type || options->labels.size || options->has_start ||
	    options->start != options->end)
		return error_set(
			err, -EINVAL,
			"a flamewell file keeps its own types, labels and times: import it "
			"without type, label, at and duration");
	ARRAY_FOREACH(window, archive->windows) {
		AUTO(batch_freep) struct batch *batch = NULL;

		if (archive_get_window(archive, window, &batch, err) < 0)
			return err->code;
		note_batch(intake, batch);
	}
	if (ARRAY_PUSH(intake->archives, *archive) < 0)
		return error_nomem(err);
	*archive = (struct archive){0};
	return 0;
}

int importer_finish_into(struct importer *importer, const struct import_options *options,
                         struct intake *intake, struct buffer *warning, struct error *err)
{
	if (importer->is_archive)
		return finish_archive(&importer->archive, options, intake, warning, err);
	if (ARRAY_PUSH(intake->batches, NULL) < 0)
		return error_nomem(err);
	if (importer_finish(importer, options, &ARRAY_LAST(intake->batches), warning, err) < 0)
		return err->code;
	note_batch(intake, ARRAY_LAST(intake->batches));
	return 0;
}

void intake_release(struct intake *intake)
{
	ARRAY_FOREACH(batch, intake->batches)
		batch_free(*batch);
	ARRAY_FOREACH(archive, intake->archives)
		archive_release(archive);
	ARRAY_FREE(intake->batches);
	ARRAY_FREE(intake->archives);
}
