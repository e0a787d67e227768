/* A query's values in cells of 20 ms, fifty to a second. It reads raw blocks only. */
#pragma once

#include "query/query.h"

#define CELLS_PER_SECOND ((size_t)(NS_PER_SECOND / SLOT_NS))

struct heatmap {
	struct answer answer;
	char snapshot[256]; /* the one that the range names, or "" */
	int64_t start;      /* a whole second */
	size_t seconds;
	double *cells; /* in the order of time; NAN outside the range, and where nothing watched */
	double max;
	double untimed; /* the part of the total that is in no cell, for want of times */
};

/* `ret` starts zeroed; release it also after a failure. */
int query_heatmap(struct store *store, const struct query *query, struct heatmap *ret,
                  struct error *err);
void heatmap_put_json(const struct heatmap *heatmap, struct buffer *out);
void heatmap_release(struct heatmap *heatmap);

static inline struct time_range heatmap_cell_time(const struct heatmap *heatmap, size_t cell)
{
	int64_t from = heatmap->start + (int64_t)cell * SLOT_NS;

	return (struct time_range){from, from + SLOT_NS};
}

/* Appends the range that selects this time of the map, and of its snapshot if it has one. */
void heatmap_put_range(const struct heatmap *heatmap, struct time_range time, struct buffer *out);
