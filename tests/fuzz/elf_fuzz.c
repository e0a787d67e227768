#include <sys/mman.h>

#include "base/cleanup.h"
#include "symbols/index.h"
#include "symbols/index_build.h"
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("index", 0);
	AUTO(index_unmap) struct index index = {0};
	AUTO_FREE void *bytes = malloc(size + 1);
	struct error err;

	if (!bytes || index_build(memcpy(bytes, data, size), size, fd, &err) < 0)
		return 0;
	if (index_map(fd, &index, &err) < 0)
		abort();
	for (uint64_t offset = 0; offset < size; offset += 61) {
		(void)index_find_rule(&index, index.header->base + offset);
		(void)index_find_function(&index, index.header->base + offset);
	}
	return 0;
}
