/* What is around a batch's or a rollup's numbers: four letters, a version and one zstd frame. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"

/* Each column gets entropy tables of its own, which saves a tenth. A zeroed one is empty. */
struct columns {
	struct buffer bytes;
	ARRAY(size_t) ends;
};

void columns_end(struct columns *columns);
void columns_release(struct columns *columns);

int envelope_seal(const char *magic, const struct columns *body, struct buffer *out,
                  struct error *err);

/* The bytes are untrusted: damage gives -EBADMSG and a newer format -EPROTONOSUPPORT. */
int envelope_open(const char *magic, const void *bytes, size_t size, struct buffer *ret,
                  unsigned *ret_version, struct error *err);

int error_damaged(struct error *err, const char *where);
int error_too_new(struct error *err);
