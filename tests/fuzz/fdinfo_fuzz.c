#include "base/cleanup.h"
#include "base/text.h"
#include "collect/counters/fdinfo.h"

/* Two readings of one client, with a NUL between them. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(buffer_release) struct buffer text = {0};
	struct fdinfo before, after;
	const char *first;

	buffer_append(&text, bytes, size);
	first = buffer_text(&text);
	(void)fdinfo_parse(first, &before);
	(void)fdinfo_parse(first + MIN(strlen(first) + 1, text.size), &after);
	for (size_t i = 0; i < after.engine_count; i++) {
		int64_t share = fdinfo_advance(&before, &after.engines[i], 1000);

		if (share < -1 || share > SHARE_WHOLE)
			abort();
	}
	for (size_t i = 0; i < after.region_count; i++)
		if (after.regions[i].bytes < 0)
			abort();
	return 0;
}
