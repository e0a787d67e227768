#include "base/decimal.h"

/* Answers hold numbers by the hundred thousand, so this does without printf. */
void decimal_put(struct buffer *out, int64_t value, unsigned scale)
{
	uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
	char text[48], *end = text + sizeof(text), *at = end;

	for (; scale && size % 10 == 0; scale--)
		size /= 10;
	for (unsigned digits = 0; size || digits <= scale; digits++, size /= 10) {
		if (scale && digits == scale)
			*--at = '.';
		*--at = (char)('0' + size % 10);
	}
	if (value < 0)
		*--at = '-';
	buffer_append(out, at, end - at);
}
