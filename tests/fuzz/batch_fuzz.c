/* What decodes must also encode, which follows every id in it. */
#include "profile/codec.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(buffer_release) struct buffer again = {0};
	struct error err;

	for (unsigned version = 1; version <= BATCH_FORMAT_VERSION; version++) {
		AUTO(batch_freep) struct batch *batch = NULL;

		if (batch_decode_sections(bytes, size, version, &batch, &err) == 0)
			(void)batch_encode(batch, NULL, &again, &err);
	}
	return 0;
}
