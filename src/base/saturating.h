#pragma once

#include <stdint.h>

/* Sums of values from files must not wrap around into plausible nonsense. */
static inline int64_t saturating_add(int64_t a, int64_t b)
{
	int64_t sum;

	if (__builtin_add_overflow(a, b, &sum))
		return b > 0 ? INT64_MAX : INT64_MIN;
	return sum;
}
