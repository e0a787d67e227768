/* Values are whole numbers of 10^-scale, so that fractional counts add up exactly. */
#pragma once

#include "base/buffer.h"

/* `exponent` is at most 18. */
static inline int64_t power_of_ten(unsigned exponent)
{
	int64_t power = 1;

	while (exponent--)
		power *= 10;
	return power;
}

/* With no trailing zeroes: 1250 at scale 3 is "1.25". */
void decimal_put(struct buffer *out, int64_t value, unsigned scale);

static inline double decimal_to_double(int64_t value, unsigned scale)
{
	return scale ? (double)value / (double)power_of_ten(scale) : (double)value;
}
