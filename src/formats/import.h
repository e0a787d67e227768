/* Turns a file into batches. The format is recognised by the content. */
#pragma once

#include "base/time_text.h"
#include "formats/archive.h"

struct import_options {
	const char *type; /* for a format that names none; NULL gives "samples" */
	struct labels labels;
	int64_t start, end;
	bool has_start; /* the user gave it; otherwise `end` is now */
};

/*
 * Sets the time from the words `at` and `duration`, either of which may be NULL. With no `at`, the
 * profile ends now.
 */
int import_options_set_time(struct import_options *options, const char *at, const char *duration,
                            struct time_context context, struct error *err);

struct importer;

struct importer *importer_new(void);
void importer_free(struct importer *importer);
DEFINE_CLEANUP(struct importer *, importer_free)

/* The bytes may be cut anywhere. Messages do not name the file. */
int importer_feed(struct importer *importer, const void *bytes, size_t size, struct error *err);

/* For another tool's file. The batch has no run id yet. If lines were skipped, `warning` gains a
 * sentence about them. */
int importer_finish(struct importer *importer, const struct import_options *options,
                    struct batch **ret, struct buffer *warning, struct error *err);

/* Files that were read and found sound, and wait to be stored. A zeroed one is empty. */
struct intake {
	ARRAY(struct batch *) batches;  /* of other tools' files */
	ARRAY(struct archive) archives; /* our own, whose windows keep their identity */
	int64_t start, end;
	bool has_daemon_data;
	char type[256]; /* the default of the last file */
};

/* Like importer_finish(), for a file of any format. */
int importer_finish_into(struct importer *importer, const struct import_options *options,
                         struct intake *intake, struct buffer *warning, struct error *err);
void intake_release(struct intake *intake);
