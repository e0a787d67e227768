/* The search for a file's probe sites, and the reader of its answer. */
#include <string.h>

#include "base/cleanup.h"
#include "symbols/sites.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const globs[SITES_MAX_GLOBS] = {"*", "no*such[a-z]name"};
	AUTO(sites_release) struct sites found = {0};
	AUTO(sites_release) struct sites forged = {0};
	AUTO_FREE void *file = malloc(size + 1);
	struct error err;

	if (!file)
		return 0;
	if (sites_write(memcpy(file, data, size), size, globs, &found.bytes, &err) == 0 &&
	    sites_read(&found, &err) == 0)
		ARRAY_FOREACH(item, found.items)
			if (item->offset > size)
				abort();
	buffer_append(&forged.bytes, data, size);
	(void)sites_read(&forged, &err);
	return 0;
}
