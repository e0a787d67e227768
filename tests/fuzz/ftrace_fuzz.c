#include "formats/import.h"
#include "profile/codec.h"

/* Whatever a trace becomes must be a batch that can be read back. */
static void check_round_trip(const struct batch *batch)
{
	AUTO(buffer_release) struct buffer bytes = {0};
	AUTO(batch_freep) struct batch *copy = NULL;
	struct error err;

	if (batch_encode(batch, NULL, &bytes, &err) < 0 ||
	    batch_decode(bytes.data, bytes.size, &copy, &err) < 0)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const char heading[] = "# entries-in-buffer/entries-written: 1/1\n";
	AUTO(importer_freep) struct importer *importer = importer_new();
	AUTO(buffer_release) struct buffer warning = {0};
	AUTO(batch_freep) struct batch *batch = NULL;
	struct import_options options = {0};
	struct error err;

	if (importer_feed(importer, heading, sizeof(heading) - 1, &err) == 0 &&
	    importer_feed(importer, bytes, size, &err) == 0 &&
	    importer_finish(importer, &options, &batch, &warning, &err) == 0)
		check_round_trip(batch);
	return 0;
}
