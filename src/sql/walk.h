/*
 * Private to sql/: one pass over a view. It holds one block at a time. A block has groups (its
 * series, say), a group has items, and most items are a row.
 */
#pragma once

#include "query/coverage.h"
#include "query/functions.h"
#include "query/matcher.h"
#include "sql/session.h"
#include "sql/views.h"

/* What a statement asks of a view. It only saves work: SQLite tests each row itself. */
struct narrowing {
	struct time_range time; /* of the column `time` */
	char *type, *host;
	char *argument; /* the snapshot, or the stack of frames() */
};

/* The fields that the view's columns need. Numbers that name things are the batch's. */
struct row {
	struct time_range time;
	uint32_t labels, thread, stack, lines, depth;
	struct frame frame; /* where there is no `stack` to take it from */
	const char *type, *unit, *domain, *name, *track, *matchers;
	unsigned flags, scale; /* enum series_flag; of the values */
	uint64_t count;
	int64_t value, self, total, wait, bytes, min, max;
	const struct span *span;
	const struct note *note;
};

struct function_row {
	uint32_t frame; /* of `names` */
	int64_t self, total;
	size_t counted_for; /* the last stack that added to `total` */
};

struct walk {
	struct sql_session *session;
	const struct view *view;
	struct narrowing narrowing;
	struct range range;
	struct matchers pinned; /* a snapshot's own */

	struct block_list blocks;
	struct block_list beside; /* all those at the times of its recordings */
	struct coverage hidden;   /* where a daemon covered the block, which is a recording's */
	size_t next_block;
	const struct block *block;
	struct batch *batch;
	size_t group, group_count, item, item_count; /* both positions are one past the row's */
	struct row row;
	bool ended;

	struct functions functions;
	struct frame_table names;
	ARRAY(uint32_t) name_of; /* by frame of the batch */
	ARRAY(uint32_t) path;
	struct buffer text;

	struct totals totals;
	ARRAY(struct function_row) sums;
	ARRAY(uint64_t) refs;
	struct catalog snapshots;
};

struct row_source {
	/* For a view that is not made of blocks: it has one group, and these two alone. */
	int (*list)(struct walk *walk, struct error *err);
	int (*load_item)(struct walk *walk, size_t item, struct error *err); /* 1 for a row, or 0 */

	/* Reads `walk->block` into `batch` and sets `group_count`, unless it holds no rows. */
	int (*read_block)(struct walk *walk, struct error *err);
	/* Fills in the row as far as the items share it, and sets `item_count`. */
	int (*enter_group)(struct walk *walk, size_t group, struct error *err);
};

extern const struct row_source sample_rows, stack_rows, function_rows; /* in rows_samples.c */
extern const struct row_source span_rows, span_sum_rows;               /* in rows_spans.c */
extern const struct row_source counter_rows, note_rows, frame_rows, snapshot_rows;

/* Set `session` and `view`, and zero the rest. It takes the narrowing's strings, and may restart.
 */
int walk_start(struct walk *walk, struct narrowing narrowing, struct error *err);
/* Moves to the next row, or sets `ended`. */
int walk_next(struct walk *walk, struct error *err);
void walk_release(struct walk *walk);

/* A number for a place in the block, the same in every pass. */
uint64_t walk_place(const struct walk *walk, size_t group, size_t item);
/* Whether the range takes any of this time from the block. */
bool walk_covers(const struct walk *walk, struct time_range time);
/* Whether the snapshot's matchers hold: 1, 0 or an error. With no `thread`, for any thread. */
int walk_selects(const struct walk *walk, uint32_t labels, const uint32_t *thread,
                 struct error *err);
/* Reads the block whole, and names its frames. */
int walk_read_stacks(struct walk *walk, struct error *err);
/* Gives the notes on `type` (NULL for all) as warnings; a loss counts once a statement. */
int walk_report_notes(struct walk *walk, const char *type, struct error *err);

/* The frame at a node of the batch, named as in reports. */
static inline struct frame walk_frame(const struct walk *walk, uint32_t node)
{
	return frame_table_get(&walk->names,
	                       node ? walk->name_of.items[tree_get(&walk->batch->tree, node).frame]
	                            : 0);
}

/* In cells.c. */
const char *walk_label(const struct walk *walk, uint32_t labels, const char *key);
void walk_put_cell(struct walk *walk, enum column column, sqlite3_context *out);
