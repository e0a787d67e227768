#pragma once

#include "base/time_text.h"
#include "store/store.h"

#define ALL_TIME ((struct time_range){0, INT64_MAX})

struct range {
	struct time_range time; /* ALL_TIME for "all" and for a snapshot, until it is resolved */
	char snapshot[256];     /* "" for a range of time */
	char where[MAX_SNAPSHOT_WHERE]; /* a snapshot's own matchers, which hold beside the query's
	                                 */
	double from_percent, to_percent;
	bool is_clipped; /* by the times of @NAME:FROM..TO */
};

/* "15m", "FROM..TO", "@NAME", "@NAME:20%..80%", "@NAME:FROM..TO" or "all". */
int range_parse(const char *text, struct time_context context, struct range *ret,
                struct error *err);

/* Parses it and finds the time that it stands for. NULL gives the store's default range. */
int range_resolve(struct store *store, const char *text, struct time_context context,
                  struct range *ret, struct error *err);

const char *range_default(const struct store_summary *summary);

static inline bool range_is_whole_snapshot(const struct range *range)
{
	return range->snapshot[0] && range->from_percent == 0 && range->to_percent == 100 &&
	       !range->is_clipped;
}

static inline struct selection range_selection(const struct range *range)
{
	return (struct selection){range->time, range->snapshot[0] ? range->snapshot : NULL};
}
