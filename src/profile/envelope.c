#include "profile/envelope.h"

#include <zstd.h>
#include <zstd_errors.h>

#include "base/cursor.h"
#include "profile/codec.h"

#define COMPRESSION_LEVEL 3

DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx)

int error_damaged(struct error *err, const char *where)
{
	return error_set(err, -EBADMSG, "the batch is damaged: %s", where);
}

int error_too_new(struct error *err)
{
	return error_set(err, -EPROTONOSUPPORT,
	                 "the batch was written by a newer flamewell: upgrade this one");
}

int envelope_seal(const char *magic, const struct buffer *body, struct buffer *out,
                  struct error *err)
{
	AUTO(ZSTD_freeCCtxp) ZSTD_CCtx *context = ZSTD_createCCtx();
	size_t size = ZSTD_compressBound(body->size);
	char *room;

	if (body->size > BATCH_MAX_BYTES)
		return error_set(err, -EFBIG, "one window holds more than 1 GiB: split the input");
	buffer_puts(out, magic);
	buffer_put_varint(out, BATCH_FORMAT_VERSION);
	room = buffer_reserve(out, size);
	if (!context || !room || body->failed)
		return error_nomem(err);
	(void)ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	(void)ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	size = ZSTD_compress2(context, room, size, body->data, body->size);
	if (ZSTD_isError(size))
		return error_set(err, -ENOMEM, "cannot compress a batch: %s",
		                 ZSTD_getErrorName(size));
	buffer_commit(out, size);
	return 0;
}

int envelope_open(const char *magic, const void *bytes, size_t size, struct buffer *ret,
                  struct error *err)
{
	struct cursor in = cursor_over(bytes, size);
	const uint8_t *found = cursor_take(&in, strlen(magic));
	uint64_t version = cursor_varint(&in);
	unsigned long long expected;
	size_t expanded;
	char *room;

	if (!found || memcmp(found, magic, strlen(magic)) != 0 || version == 0)
		return error_damaged(err, "it does not start as a batch does");
	if (version > BATCH_FORMAT_VERSION)
		return error_too_new(err);
	expected = ZSTD_getFrameContentSize(in.at, cursor_left(&in));
	if (expected > BATCH_MAX_BYTES)
		return error_damaged(err, "its size is unreadable or beyond 1 GiB");
	room = buffer_reserve(ret, expected);
	if (!room)
		return error_nomem(err);
	expanded = ZSTD_decompress(room, expected, in.at, cursor_left(&in));
	if (ZSTD_getErrorCode(expanded) == ZSTD_error_memory_allocation)
		return error_nomem(err);
	if (ZSTD_isError(expanded))
		return error_damaged(err, ZSTD_getErrorName(expanded));
	buffer_commit(ret, expanded);
	return 0;
}
