#include "profile/envelope.h"

#include <zstd.h>
#include <zstd_errors.h>

#include "base/cursor.h"
#include "profile/codec.h"

#define COMPRESSION_LEVEL 3
/* A shorter column does not pay for tables. */
#define MIN_COLUMN_BYTES 600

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

void columns_end(struct columns *columns)
{
	columns->bytes.failed |= ARRAY_PUSH(columns->ends, columns->bytes.size) < 0;
}

void columns_release(struct columns *columns)
{
	buffer_release(&columns->bytes);
	ARRAY_FREE(columns->ends);
}

/* Yields 0, or an error code of zstd's. */
static size_t compress(ZSTD_CCtx *context, const struct columns *body, ZSTD_outBuffer *to)
{
	ZSTD_inBuffer from = {body->bytes.data, 0, 0};
	size_t status = ZSTD_CCtx_setPledgedSrcSize(context, body->bytes.size);

	(void)ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	(void)ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	ARRAY_FOREACH(end, body->ends) {
		from.size = *end;
		if (!status && from.size - from.pos >= MIN_COLUMN_BYTES)
			status = ZSTD_compressStream2(context, to, &from, ZSTD_e_flush);
	}
	from.size = body->bytes.size;
	return status ?: ZSTD_compressStream2(context, to, &from, ZSTD_e_end);
}

int envelope_seal(const char *magic, const struct columns *body, struct buffer *out,
                  struct error *err)
{
	AUTO(ZSTD_freeCCtxp) ZSTD_CCtx *context = ZSTD_createCCtx();
	ZSTD_outBuffer to = {.size = ZSTD_compressBound(body->bytes.size) + 8 * body->ends.count};
	size_t status;

	if (body->bytes.size > BATCH_MAX_BYTES)
		return error_set(err, -EFBIG, "one window holds more than 1 GiB: split the input");
	buffer_puts(out, magic);
	buffer_put_varint(out, BATCH_FORMAT_VERSION);
	to.dst = buffer_reserve(out, to.size);
	if (!context || !to.dst || body->bytes.failed)
		return error_nomem(err);
	status = compress(context, body, &to);
	if (status)
		return error_set(err, -ENOMEM, "cannot compress a batch: %s",
		                 ZSTD_getErrorName(status));
	buffer_commit(out, to.pos);
	return 0;
}

int envelope_open(const char *magic, const void *bytes, size_t size, struct buffer *ret,
                  unsigned *ret_version, struct error *err)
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
	*ret_version = version;
	return 0;
}
