/* Timelines and heat maps as text. A table draws them with block characters. */
#pragma once

#include "cli/table.h"
#include "query/heatmap.h"
#include "query/timeline.h"

/* Buckets of a timeline that fit a terminal's line. */
#define TIMELINE_TABLE_BUCKETS 61
#define HEATMAP_TABLE_LINES 60

void timeline_render(const struct timeline *timeline, enum output_format format,
                     struct buffer *out);
/* A table has at most `max_lines` lines of cells, or one for each second if that is 0. */
void heatmap_render(const struct heatmap *heatmap, size_t max_lines, enum output_format format,
                    struct buffer *out);
