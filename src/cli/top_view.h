/* Everything that `top` shows, brought up to date once a second. */
#pragma once

#include "cli/table.h"
#include "cli/top_system.h"
#include "collect/counters/meter.h"
#include "query/report.h"

/* Set `store`, which may be NULL, and zero the rest. */
struct top_view {
	struct store *store;
	int64_t time; /* wall clock */
	struct system_use system;

	struct gpu_readings gpu; /* the latest of each counter, by GPU */
	int64_t stored_until;    /* of the daemon's counters, if `gpu` is those; else 0 */
	int64_t tried_until;
	bool daemon_reads_gpus; /* it may store other counters alone */
	struct gpu_meter meter;

	struct report functions;
	int64_t functions_at;
};

/* The first call only sets the point that use is measured from. */
int top_view_update(struct top_view *view, struct error *err);
void top_view_release(struct top_view *view);

/* In top_output.c. A table is fitted to `lines`, unless that is 0. */
void top_put_table(const struct top_view *view, size_t lines, struct buffer *out);
void top_put_csv(const struct top_view *view, bool with_headings, struct buffer *out);
void top_put_json(const struct top_view *view, struct buffer *out);
