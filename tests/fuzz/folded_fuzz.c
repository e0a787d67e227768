#include "formats/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(importer_freep) struct importer *importer = importer_new();
	AUTO(buffer_release) struct buffer warning = {0};
	AUTO(batch_freep) struct batch *batch = NULL;
	struct error err;

	if (importer_feed(importer, bytes, size / 2, &err) == 0 &&
	    importer_feed(importer, bytes + size / 2, size - size / 2, &err) == 0)
		(void)importer_finish(importer, &(struct import_options){0}, &batch, &warning,
		                      &err);
	return 0;
}
