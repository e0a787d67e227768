/* What the views of one SQLite connection share: the store, the question, and what was met. */
#pragma once

#include <sqlite3.h>

#include "query/query.h"

/* Set `query`, and `store` or `path`; zero the rest. */
struct sql_session {
	struct store *store;
	char *path; /* if set, the store is open only while a view is read */
	size_t readers;
	struct query query;
	void (*show_warning)(const char *message); /* optional */

	struct answer answer; /* all but its graph */
	struct error failure; /* the last that a view gave SQLite, which keeps only the text */
	bool has_read;        /* any block, so that the answer's time is theirs */
	size_t warnings_shown;
	struct map noted; /* the losses that are counted */
};

void session_release(struct sql_session *session);

/* From the first of these to the last, the views see the store as it was. */
int session_begin_reading(struct sql_session *session, struct error *err);
void session_end_reading(struct sql_session *session);

/* Fails once the query is cancelled or past its deadline. */
int session_check_time(const struct sql_session *session, struct error *err);

/* Passes the answer's new warnings to `show_warning`, as session_warn() does. */
void session_show_warnings(struct sql_session *session);
void session_warn(struct sql_session *session, uint64_t lost, const char *format, ...)
	PRINTF_LIKE(3);

/* In vtab.c. Creates the views in `schema`. `destroy`, if any, gets the session when `db` closes.
 */
int sql_create_views(sqlite3 *db, const char *schema, struct sql_session *session,
                     void (*destroy)(void *session));

/* In scalars.c. Both return SQLite's status. */
int sql_create_functions(sqlite3 *db, struct sql_session *session);
int sql_create_regexp(sqlite3 *db);
