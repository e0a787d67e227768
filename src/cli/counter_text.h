/* Counters as `counters` and `top` print them. */
#pragma once

#include "base/time_text.h"
#include "cli/table.h"
#include "profile/labels.h"

/* "37.0%", "1850 MHz", "61.0 C". */
struct short_text counter_text(double value, const char *unit);

/* One cell, in the form that --where takes. */
void table_add_labels(struct table *table, struct labels labels);
