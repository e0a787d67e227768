#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline void spin_us(int microseconds)
{
	for (int64_t end = now_ns() + microseconds * 1000LL; now_ns() < end;)
		;
}
