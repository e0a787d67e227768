#include "query/tally.h"

#include "base/cleanup.h"
#include "base/saturating.h"

int tally(const struct outline *outline, const uint32_t *row_of, struct sums *sums,
          size_t row_count)
{
	AUTO_FREE uint32_t *path = calloc(outline->max_depth + 1, sizeof(*path));
	AUTO_FREE uint32_t *times_on_path = calloc(row_count, sizeof(*times_on_path));
	size_t depth = 0;

	if (!path || !times_on_path)
		return -ENOMEM;
	for (size_t at = 0; at < outline->nodes.count; at++) {
		const struct outline_node *node = &outline->nodes.items[at];
		struct sums *row = &sums[row_of[at]];

		while (depth > node->depth)
			times_on_path[path[--depth]]--;
		for (int side = 0; side < SIDE_COUNT; side++) {
			row->self[side] = saturating_add(row->self[side], node->self[side]);
			if (!times_on_path[row_of[at]])
				row->total[side] =
					saturating_add(row->total[side], node->total[side]);
		}
		path[depth++] = row_of[at];
		times_on_path[row_of[at]]++;
	}
	return 0;
}
