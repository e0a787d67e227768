/* Sums of spans as tables, for `spans --summary` and `record --summary`. */
#pragma once

#include "cli/table.h"
#include "query/spans.h"

extern const struct flag group_flags[]; /* --group */

/* All the --group flags as one word, which lives in `joined`; NULL if there is none. */
const char *arguments_group(const struct arguments *args, struct buffer *joined);

void span_table_add_duration(struct table *table, int64_t duration, bool estimated);
void span_table_add_size(struct table *table, int64_t bytes);

/* Appends one table of all names. */
void span_summary_put_names(const struct spans *spans, struct buffer *out);
/* Appends a table of the domains, and then for each a table of its `top` names. */
void span_summary_put_domains(const struct spans *spans, size_t top, struct buffer *out);
