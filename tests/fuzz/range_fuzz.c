#include "query/range.h"
#include "query/subsecond.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = strndup((const char *)bytes, size);
	struct time_context context = {.now = 20000 * NS_PER_DAY};
	struct time_range part;
	struct range range;
	struct error err;

	if (range_parse(text, context, &range, &err) == 0 &&
	    (range.time.from < 0 || range.time.from >= range.time.to))
		abort();
	if (subsecond_parse(text, &part, &err) == 0 &&
	    (part.from < 0 || part.from >= part.to || part.to > NS_PER_SECOND))
		abort();
	return 0;
}
