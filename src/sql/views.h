/* The views and their columns. Users' statements rely on them: add at the end, and change none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum column {
	COLUMN_NONE,
	COLUMN_TIME,
	COLUMN_UNTIL,
	COLUMN_RESOLUTION,
	COLUMN_HOST,
	COLUMN_COMM,
	COLUMN_LABELS,
	COLUMN_PID,
	COLUMN_TID,
	COLUMN_THREAD,
	COLUMN_TYPE,
	COLUMN_UNIT,
	COLUMN_IS_LEVEL,
	COLUMN_ESTIMATED,
	COLUMN_FUNCTION,
	COLUMN_IMAGE,
	COLUMN_FILE,
	COLUMN_LINE,
	COLUMN_KIND,
	COLUMN_DEPTH,
	COLUMN_STACK,
	COLUMN_COUNT,
	COLUMN_VALUE,
	COLUMN_SELF,
	COLUMN_TOTAL,
	COLUMN_DOMAIN,
	COLUMN_NAME,
	COLUMN_TRACK,
	COLUMN_START,
	COLUMN_DURATION,
	COLUMN_WAIT,
	COLUMN_BYTES,
	COLUMN_CALLS,
	COLUMN_MIN,
	COLUMN_MAX,
	COLUMN_RUN,
	COLUMN_ID,
	COLUMN_PARENT,
	COLUMN_CAUSE,
	COLUMN_TOPIC,
	COLUMN_CODE,
	COLUMN_MESSAGE,
	COLUMN_IS_LOSS,
	COLUMN_MATCHERS,
	/* Hidden ones. The first of a view's is its argument, as in samples('last'). */
	COLUMN_SNAPSHOT,
	COLUMN_OF_STACK,
	COLUMN_STACK_ID,
	COLUMN_KINDS,
};

#define VIEW_MAX_COLUMNS 28

struct view {
	const char *name;
	const struct row_source *source;
	enum column columns[VIEW_MAX_COLUMNS]; /* ends with COLUMN_NONE */
};

extern const struct view sql_views[]; /* ends with a zeroed one */

const char *column_name(enum column column);
const char *column_type(enum column column);

static inline bool column_is_hidden(enum column column)
{
	return column >= COLUMN_SNAPSHOT;
}
