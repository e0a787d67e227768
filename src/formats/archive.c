#include "formats/archive.h"

#include <endian.h>
#include <inttypes.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/cursor.h"
#include "profile/codec.h"

#define MAGIC_SIZE (sizeof(ARCHIVE_MAGIC) - 1)
#define MAGIC_LETTERS 4 /* the rest is there to be changed by a copy in text mode */
#define MAX_REMARK_BYTES 1000

/* A reader skips an unknown record with an odd tag, and refuses one with an even tag. */
enum record_tag {
	RECORD_END = 0,
	RECORD_REMARK = 1,
	RECORD_WINDOW = 2,
};

enum window_flag {
	WINDOW_OF_WHOLE_JOB = 1,
};

void archive_begin(struct buffer *out)
{
	buffer_append(out, ARCHIVE_MAGIC, MAGIC_SIZE);
	buffer_put_varint(out, ARCHIVE_VERSION);
}

static void put_record(struct buffer *out, enum record_tag tag, const void *bytes, size_t size)
{
	buffer_put_varint(out, tag);
	buffer_put_varint(out, size);
	buffer_append(out, bytes, size);
}

int archive_put_window(struct buffer *out, const struct batch *batch, bool whole_job,
                       struct error *err)
{
	AUTO(buffer_release) struct buffer record = {0};

	buffer_put_varint(&record, whole_job ? WINDOW_OF_WHOLE_JOB : 0);
	if (batch_encode(batch, NULL, &record, err) < 0)
		return err->code;
	if (out->size + record.size > ARCHIVE_MAX_BYTES - MIB) /* leaves room for the remarks */
		return error_set(err, -EFBIG,
		                 "the file would be larger than 1 GiB: export a shorter range");
	put_record(out, RECORD_WINDOW, record.data, record.size);
	return 0;
}

void archive_put_remark(struct buffer *out, const char *text)
{
	put_record(out, RECORD_REMARK, text, strlen(text));
}

void archive_end(struct buffer *out)
{
	uint64_t sum = out->data ? htole64(XXH64(out->data, out->size, 0)) : 0;

	put_record(out, RECORD_END, &sum, sizeof(sum));
}

static int cut_short(struct error *err)
{
	return error_set(err, -EBADMSG,
	                 "the file is cut short or damaged: copy or export it again");
}

static int read_heading(struct cursor *file, struct error *err)
{
	uint64_t version;

	if (memcmp(file->at, ARCHIVE_MAGIC, MIN(cursor_left(file), MAGIC_LETTERS)) != 0)
		return error_set(err, -EBADMSG,
		                 "it holds binary data of no format that flamewell reads");
	if (memcmp(file->at, ARCHIVE_MAGIC, MIN(cursor_left(file), MAGIC_SIZE)) != 0)
		return error_set(
			err, -EBADMSG,
			"the file's line ends were converted: copy it as binary, not as text");
	(void)cursor_take(file, MAGIC_SIZE);
	version = cursor_varint(file);
	if (version > ARCHIVE_VERSION)
		return error_set(err, -EPROTONOSUPPORT,
		                 "the file has version %" PRIu64
		                 " of the format, from a newer flamewell: upgrade this one",
		                 version);
	return version ? 0 : cut_short(err);
}

static int add_window(struct archive *archive, struct cursor record, struct error *err)
{
	struct archive_window window = {.whole_job = cursor_varint(&record) & WINDOW_OF_WHOLE_JOB};

	window.offset = (const char *)record.at - archive->bytes.data;
	window.size = cursor_left(&record);
	return ARRAY_PUSH(archive->windows, window) < 0 ? error_nomem(err) : 0;
}

static int read_records(struct archive *archive, struct cursor *file, const uint8_t *start,
                        struct buffer *remarks, struct error *err)
{
	bool has_unknown = false;

	for (;;) {
		size_t before = file->at - start;
		uint64_t tag = cursor_varint(file);
		struct cursor record = cursor_slice(file, cursor_varint(file));

		if (file->failed)
			return cut_short(err);
		if (tag == RECORD_END) {
			if (cursor_fixed(&record, sizeof(uint64_t)) != XXH64(start, before, 0))
				return error_set(
					err, -EBADMSG,
					"the file is damaged, since its checksum is wrong: "
					"copy or export it again");
			break;
		}
		if (tag == RECORD_WINDOW && add_window(archive, record, err) < 0)
			return err->code;
		if (tag == RECORD_REMARK && remarks->size < MAX_REMARK_BYTES)
			buffer_printf(remarks, "%s%.*s",
			              remarks->size ? "; " : "when it was exported, ",
			              (int)MIN(cursor_left(&record), MAX_REMARK_BYTES), record.at);
		has_unknown |= tag > RECORD_WINDOW && tag % 2 == 0;
	}
	if (has_unknown)
		return error_set(err, -EPROTONOSUPPORT,
		                 "the file holds data of a newer flamewell: upgrade this one");
	return 0;
}

int archive_index(struct archive *archive, struct buffer *remarks, struct error *err)
{
	struct cursor file = cursor_over(archive->bytes.data, archive->bytes.size);

	/* Files that were joined with cat are one file. */
	do {
		const uint8_t *start = file.at;

		if (read_heading(&file, err) < 0 ||
		    read_records(archive, &file, start, remarks, err) < 0)
			return err->code;
	} while (cursor_left(&file));
	return archive->windows.count ? 0 : error_set(err, -EBADMSG, "the file holds no data");
}

int archive_get_window(const struct archive *archive, const struct archive_window *window,
                       struct batch **ret, struct error *err)
{
	AUTO(batch_freep) struct batch *batch = NULL;

	if (batch_decode(archive->bytes.data + window->offset, window->size, &batch, err) < 0)
		return err->code;
	/* Those are another database's numbers, which mean nothing here. */
	if (batch->frame_refs.count)
		return error_set(err, -EBADMSG, "a window of the file lacks its frames");
	*ret = TAKE_PTR(batch);
	return 0;
}

void archive_release(struct archive *archive)
{
	buffer_release(&archive->bytes);
	ARRAY_FREE(archive->windows);
}
