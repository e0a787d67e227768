#include "collect/markers/pauses.h"

#include <string.h>

#include "base/macros.h"

/* Waits are charged in every window, so older ones are not asked for. */
#define KEPT_PAUSES ((size_t)16384)

void pauses_set(struct pauses *pauses, bool is_paused, int64_t time)
{
	struct pause last = pauses->list.count ? ARRAY_LAST(pauses->list) : (struct pause){0};
	struct pause *items = pauses->list.items;

	if (is_paused == (last.end == INT64_MAX))
		return;
	if (!is_paused) {
		ARRAY_LAST(pauses->list).end = MAX(time, last.start);
		return;
	}
	if (pauses->list.count == 2 * KEPT_PAUSES) {
		memcpy(items, items + KEPT_PAUSES, KEPT_PAUSES * sizeof(*items));
		pauses->list.count = KEPT_PAUSES;
	}
	(void)ARRAY_PUSH(pauses->list, (struct pause){MAX(time, last.end), INT64_MAX});
}

struct pause pauses_last_before(const struct pauses *pauses, int64_t time)
{
	size_t low = 0, high = pauses->list.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (pauses->list.items[middle].start < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? pauses->list.items[low - 1] : (struct pause){0};
}
