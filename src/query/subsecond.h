/* `subsecond=200ms..300ms`: the same part of each second, as a rectangle on a heat map is. */
#pragma once

#include "store/store.h"

/* The part is a range of nanoseconds within a second. NULL gives the whole second. */
int subsecond_parse(const char *text, struct time_range *ret, struct error *err);

static inline bool subsecond_holds(struct time_range part, int64_t time)
{
	return time % NS_PER_SECOND >= part.from && time % NS_PER_SECOND < part.to;
}

/* How much of a watched length lies in the part, so that rates stay right. */
static inline int64_t subsecond_scale(struct time_range part, int64_t length)
{
	return (int64_t)((__int128)length * (part.to - part.from) / NS_PER_SECOND);
}
