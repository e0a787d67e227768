#include <stdint.h>
#include <string.h>

#include "query/matcher.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = strndup((const char *)bytes, size);
	AUTO(matchers_release) struct matchers where = {0};
	struct error err;

	(void)matchers_parse(text, &where, &err);
	return 0;
}
