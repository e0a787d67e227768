/* Times and durations are signed nanoseconds; wall-clock times count from the Unix epoch. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US 1000LL
#define NS_PER_MS (1000 * NS_PER_US)
#define NS_PER_SECOND (1000 * NS_PER_MS)
#define NS_PER_MINUTE (60 * NS_PER_SECOND)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)

static inline int64_t timespec_ns(struct timespec time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static inline int64_t clock_read(clockid_t clock)
{
	struct timespec now = {0};

	(void)clock_gettime(clock, &now);
	return timespec_ns(now);
}

static inline int64_t wall_now(void)
{
	return clock_read(CLOCK_REALTIME);
}

static inline int64_t monotonic_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}
