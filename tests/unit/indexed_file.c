#include "tests/unit/unit.h"

#include <elf.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "symbols/index_build.h"
#include "tests/unit/indexed_file.h"
#include <string.h>

const char *compiler_file(const char *option)
{
	static char path[4096];
	FILE *output;

	(void)snprintf(path, sizeof(path), "g++ %s", option);
	output = popen(path, "r"); // NOLINT(cert-env33-c): the command is the test's own
	assert_non_null(fgets(path, sizeof(path), output));
	assert_int_equal(pclose(output), 0);
	path[strcspn(path, "\n")] = '\0';
	return path;
}

int index_of_bytes(const struct buffer *bytes, struct index *index, struct error *err)
{
	AUTO_CLOSE int fd = memfd_create("index", 0);

	return index_build(bytes->data, bytes->size, fd, err) ?: index_map(fd, index, err);
}

void index_of_file(const char *path, struct index *index)
{
	AUTO(buffer_release) struct buffer bytes = {0};
	struct error err;

	assert_int_equal(io_read_file(&bytes, GIB, "%s", path), 0);
	assert_ok(index_of_bytes(&bytes, index, &err));
}

void index_without_cfi(const char *path, struct index *index)
{
	AUTO(buffer_release) struct buffer bytes = {0};
	struct error err;
	Elf64_Ehdr *header;

	assert_int_equal(io_read_file(&bytes, GIB, "%s", path), 0);
	header = (void *)bytes.data;
	for (char *name; (name = memmem(bytes.data, bytes.size, ".eh_frame", sizeof(".eh_frame")));)
		name[1] = 'x';
	for (Elf64_Phdr *entry = (void *)(bytes.data + header->e_phoff),
	                *end = entry + header->e_phnum;
	     entry < end; entry++)
		entry->p_type = entry->p_type == PT_GNU_EH_FRAME ? PT_NULL : entry->p_type;
	assert_ok(index_of_bytes(&bytes, index, &err));
}
