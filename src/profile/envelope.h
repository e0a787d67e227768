/* What is around a batch's or a rollup's numbers: four letters, a version and one zstd frame. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

int envelope_seal(const char *magic, const struct buffer *body, struct buffer *out,
                  struct error *err);

/* The bytes are untrusted: damage gives -EBADMSG and a newer format -EPROTONOSUPPORT. */
int envelope_open(const char *magic, const void *bytes, size_t size, struct buffer *ret,
                  struct error *err);

int error_damaged(struct error *err, const char *where);
int error_too_new(struct error *err);
