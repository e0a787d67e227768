/* The input is the records of a file. It is read as it is, and again with a checksum that holds. */
#include "formats/archive.h"

static void read_all(const uint8_t *bytes, size_t size, bool framed)
{
	AUTO(archive_release) struct archive archive = {0};
	AUTO(buffer_release) struct buffer remarks = {0};
	struct error err;

	if (framed)
		archive_begin(&archive.bytes);
	buffer_append(&archive.bytes, bytes, size);
	if (framed)
		archive_end(&archive.bytes);
	if (archive_index(&archive, &remarks, &err) < 0)
		return;
	ARRAY_FOREACH(window, archive.windows) {
		AUTO(batch_freep) struct batch *batch = NULL;

		(void)archive_get_window(&archive, window, &batch, &err);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	read_all(bytes, size, false);
	read_all(bytes, size, true);
	return 0;
}
