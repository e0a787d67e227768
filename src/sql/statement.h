/* Runs a user's statement over the views (docs/sql.md), where it can do nothing but read them. */
#pragma once

#include "query/query.h"

#define SQL_MAX_COLUMNS 200

struct sql_limits {
	int64_t memory; /* for sorting, grouping and joining */
	int64_t answer; /* as JSON, about */
	int64_t value;  /* one text or blob */
};

/* Several run at once. SQLite cannot be stopped within one call, so values are short too. */
#define SQL_SERVER_LIMITS                                                                          \
	((struct sql_limits){.memory = 128 * MIB, .answer = 16 * MIB, .value = MIB})

/* A zeroed one is empty. */
struct sql_result {
	size_t column_count, row_count;
	/* The headings and then the rows. Each cell is an enum sql_cell, its text and a NUL. */
	struct buffer cells;
	struct answer answer; /* all but its graph */
};

enum sql_cell {
	CELL_NULL = '0',
	CELL_NUMBER = 'n',
	CELL_TEXT = 't',
};

/*
 * Of the query it takes the range (by default all), `names` and the deadline. `ret` starts zeroed;
 * release it also after a failure.
 */
int sql_run(struct store *store, const struct query *query, const char *statement,
            struct sql_limits limits, struct sql_result *ret, struct error *err);

/* In result.c. */
void sql_result_put_json(const struct sql_result *result, struct buffer *out);
void sql_result_release(struct sql_result *result);

static inline const char *sql_next_cell(const char *cell)
{
	return cell + strlen(cell) + 1;
}
