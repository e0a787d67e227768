#include "query/coverage.h"

int coverage_add(struct coverage *coverage, struct time_range time)
{
	if (!coverage->stretches.count || time.from > ARRAY_LAST(coverage->stretches).to)
		return ARRAY_PUSH(coverage->stretches, time);
	ARRAY_LAST(coverage->stretches).to = MAX(ARRAY_LAST(coverage->stretches).to, time.to);
	return 0;
}

int64_t coverage_within(const struct coverage *coverage, struct time_range time)
{
	const struct time_range *stretches = coverage->stretches.items;
	size_t count = coverage->stretches.count, low = 0, high = count;
	int64_t covered = 0;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (stretches[middle].to <= time.from)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < count && stretches[low].from < time.to; low++)
		covered += time_overlap(stretches[low], time);
	return covered;
}
