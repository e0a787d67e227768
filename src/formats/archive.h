/* The `flamewell` format: batches as they were stored. docs/formats.md is the specification. */
#pragma once

#include "profile/batch.h"

#define ARCHIVE_MAGIC "\211FLW\r\n\032\n"
#define ARCHIVE_VERSION 1
#define ARCHIVE_MAX_BYTES GIB

/* Writing: `out` starts empty. Begin, put windows and remarks in any order, and end. */
void archive_begin(struct buffer *out);
int archive_put_window(struct buffer *out, const struct batch *batch, bool whole_job,
                       struct error *err);
/* Something that whoever imports the file should be told. */
void archive_put_remark(struct buffer *out, const char *text);
void archive_end(struct buffer *out);

struct archive_window {
	size_t offset, size; /* of the encoded batch, in the file */
	bool whole_job;
};

/* Fill `bytes` and zero the rest. Windows stay compressed until they are asked for. */
struct archive {
	struct buffer bytes;
	ARRAY(struct archive_window) windows;
};

/*
 * Checks the file's framing and checksum, and lists its windows. The bytes are untrusted: damage
 * gives -EBADMSG and a newer format -EPROTONOSUPPORT. `remarks` gains those of the file.
 */
int archive_index(struct archive *archive, struct buffer *remarks, struct error *err);
int archive_get_window(const struct archive *archive, const struct archive_window *window,
                       struct batch **ret, struct error *err);
void archive_release(struct archive *archive);
