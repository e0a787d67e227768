/* Private to query/: sums and percentiles by domain and name. */
#pragma once

#include "query/spans.h"

/* Beyond this many in one answer, durations go into histograms. */
#define SPANS_MAX_EXACT_DURATIONS 2000000

struct span_tally {
	struct span_sum sum;
	ARRAY(int64_t) durations;
	struct map buckets; /* a count for each, of the spans that are not in `durations` */
};

/* These return 0 or -ENOMEM. `sum` is of one span, or of those that `group` dropped. */
int span_tally_add(struct span_tally *tally, const struct span_sum *sum, bool keep_duration);
int span_tally_add_dropped(struct span_tally *tally, const struct span_sum *sum,
                           const struct span_group *group);
int span_tally_merge(struct span_tally *tally, const struct span_tally *more);
/* Sets the percentiles of its sum. */
void span_tally_finish(struct span_tally *tally);
void span_tally_release(struct span_tally *tally);

/* Fills `domains` from all the sums, and sets the shares of both. Returns 0 or -ENOMEM. */
int spans_sum_domains(struct spans *spans);

/* The sums of the spans that a group did not keep. `max` is a bound, not a duration. */
struct span_sum span_group_dropped(const struct span_group *group);
