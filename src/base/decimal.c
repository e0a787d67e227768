#include "base/decimal.h"

#include <inttypes.h>

void decimal_put(struct buffer *out, int64_t value, unsigned scale)
{
	uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value, one;

	for (; scale && size % 10 == 0; scale--)
		size /= 10;
	one = power_of_ten(scale);
	buffer_printf(out, "%s%" PRIu64, value < 0 ? "-" : "", size / one);
	if (scale)
		buffer_printf(out, ".%0*" PRIu64, (int)scale, size % one);
}
