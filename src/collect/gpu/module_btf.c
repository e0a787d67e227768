#include "collect/gpu/module_btf.h"

#include <linux/btf.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/io.h"

#define MAX_BTF_BYTES (256 * MIB)

struct btf_file {
	struct buffer bytes;
	struct cursor types, strings;
};

static void btf_file_release(struct btf_file *file)
{
	buffer_release(&file->bytes);
}

static struct cursor section(const struct buffer *bytes, uint64_t offset, uint64_t size)
{
	struct cursor all = cursor_over(bytes->data, bytes->size);

	(void)cursor_take(&all, offset);
	return cursor_slice(&all, size);
}

static int btf_file_read(struct btf_file *file, const char *name)
{
	int result = io_read_file(&file->bytes, MAX_BTF_BYTES, "/sys/kernel/btf/%s", name);
	const struct btf_header *header = (const void *)file->bytes.data;

	if (result < 0 || file->bytes.size < sizeof(*header))
		return result ?: -EBADMSG;
	file->types = section(&file->bytes, (uint64_t)header->hdr_len + header->type_off,
	                      header->type_len);
	file->strings =
		section(&file->bytes, (uint64_t)header->hdr_len + header->str_off, header->str_len);
	return file->types.failed || file->strings.failed ? -EBADMSG : 0;
}

/* A module's type ids and string offsets go on where the kernel's end, so joining is appending. */
int module_btf_open(const char *module)
{
	AUTO(btf_file_release) struct btf_file kernel = {0}, own = {0};
	int result = btf_file_read(&own, module) ?: btf_file_read(&kernel, "vmlinux");
	const struct cursor *parts[] = {&kernel.types, &own.types, &kernel.strings, &own.strings};
	struct btf_header header = {
		.magic = BTF_MAGIC, .version = BTF_VERSION, .hdr_len = sizeof(header)};
	AUTO_CLOSE int fd = -1;

	if (result < 0)
		return result;
	header.str_off = header.type_len = cursor_left(&kernel.types) + cursor_left(&own.types);
	header.str_len = cursor_left(&kernel.strings) + cursor_left(&own.strings);
	fd = memfd_create("btf", MFD_CLOEXEC);
	result = fd < 0 ? system_error() : io_write_all(fd, &header, sizeof(header));
	for (size_t i = 0; i < COUNT_OF(parts) && result == 0; i++)
		result = io_write_all(fd, parts[i]->at, cursor_left(parts[i]));
	return result ?: TAKE_FD(fd);
}
