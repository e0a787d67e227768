#include "symbols/index_writer.h"

#include "base/cleanup.h"
#include "base/io.h"

uint32_t index_writer_string(struct index_writer *writer, const char *text, size_t length)
{
	struct buffer *strings = &writer->parts[INDEX_STRINGS];
	size_t offset;

	if (strings->size == 0)
		buffer_putc(strings, '\0');
	offset = strings->size;
	if (length == 0 || offset + length >= UINT32_MAX)
		return 0;
	buffer_append(strings, text, length);
	buffer_putc(strings, '\0');
	return offset;
}

int index_writer_finish(struct index_writer *writer, int fd, struct error *err)
{
	AUTO(buffer_release) struct buffer file = {0};
	struct index_header *header = &writer->header;

	(void)index_writer_string(writer, "", 0);
	header->magic = INDEX_MAGIC;
	buffer_append(&file, header, sizeof(*header));
	for (size_t i = 0; i < INDEX_PART_COUNT; i++) {
		struct buffer *part = &writer->parts[i];

		buffer_append(&file, "\0\0\0\0\0\0\0", -file.size % 8);
		header->parts[i].offset = file.size;
		header->parts[i].size = part->size;
		buffer_append(&file, part->data, part->size);
		file.failed |= part->failed;
		buffer_release(part);
	}
	if (file.failed)
		return error_nomem(err);
	*(struct index_header *)file.data = *header;
	((struct index_header *)file.data)->checksum = index_checksum((void *)file.data, file.size);
	if (io_write_all(fd, file.data, file.size) < 0)
		return error_set(err, -ENOSPC, "cannot write its index: %m");
	return 0;
}

void index_writer_release(struct index_writer *writer)
{
	for (size_t i = 0; i < INDEX_PART_COUNT; i++)
		buffer_release(&writer->parts[i]);
}
