#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "symbols/debug/debug_build.h"
#include "symbols/debug/source_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("index", 0);
	AUTO(index_unmap) struct index index = {0};
	AUTO_FREE void *image = malloc(size + 1), *debug = malloc(size + 1);
	struct debug_bytes inputs[DEBUG_INPUT_COUNT] = {{image, size}, {debug, size}};
	struct source_frame frames[4];
	struct error err;

	if (!image || !debug)
		return 0;
	memcpy(image, data, size);
	memcpy(debug, data, size);
	if (debug_build(inputs, fd, &err) < 0)
		return 0;
	if (index_map(fd, &index, &err) < 0)
		abort();
	for (uint64_t offset = 0; offset < size; offset += 7)
		(void)source_map_find(&index, index.header->base + offset, frames,
		                      COUNT_OF(frames));
	return 0;
}
