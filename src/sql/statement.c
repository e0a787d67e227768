/* The statement runs on an empty database in memory, so only the views lead to the store. */
#include "sql/statement.h"

#include <math.h>

#include "base/text.h"
#include "query/coverage.h"
#include "query/functions.h"
#include "sql/budget.h"
#include "sql/hints.h"
#include "sql/session.h"

#define STEPS_BETWEEN_CHECKS 50
#define MAX_LIKE_PATTERN 1000
#define JSON_PER_CELL 6 /* quotes, a colon and a comma */

struct execution {
	sqlite3 *db;
	sqlite3_stmt *prepared;
	const char *statement;
	struct sql_limits limits;
	struct sql_session session;
	struct budget budget;
	bool refused;
};

static bool is_one_of(const char *name, const char *first, const char *second)
{
	return strcasecmp(name, first) == 0 || strcasecmp(name, second) == 0;
}

static int authorize(void *context, int action, const char *first, const char *second,
                     const char *schema, const char *trigger)
{
	struct execution *run = context;

	(void)schema;
	(void)trigger;
	if (action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_RECURSIVE ||
	    (action == SQLITE_FUNCTION && !is_one_of(second, "load_extension", "fts3_tokenizer")) ||
	    (action == SQLITE_PRAGMA && is_one_of(first, "table_info", "table_xinfo")))
		return SQLITE_OK;
	run->refused = true;
	return SQLITE_DENY;
}

static int is_overdue(void *context)
{
	struct sql_session *session = context;

	return session_check_time(session, &session->failure) < 0;
}

static int open_sandbox(struct execution *run)
{
	/* Setting these up looks like a write to the authorizer, so it is done before. */
	static const char setup[] =
		"PRAGMA temp_store=MEMORY; SELECT 1 FROM json_each('1'), json_tree('1'),"
		"pragma_table_info(''), pragma_table_xinfo(''); PRAGMA query_only=ON";
	int status = sqlite3_open_v2(":memory:", &run->db,
	                             SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);

	status = status
	                 ?: sqlite3_drop_modules(run->db,
	                                         (const char *[]){"json_each", "json_tree", NULL});
	status = status ?: sql_create_views(run->db, "main", &run->session, NULL);
	status = status ?: sql_create_functions(run->db, &run->session);
	status = status ?: sql_create_regexp(run->db);
	status = status ?: sqlite3_exec(run->db, setup, NULL, NULL, NULL);
	if (status != SQLITE_OK)
		return status;
	(void)sqlite3_db_config(run->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	(void)sqlite3_db_config(run->db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
	/* Or a mistyped "column" would be taken for text. */
	(void)sqlite3_db_config(run->db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
	(void)sqlite3_limit(run->db, SQLITE_LIMIT_ATTACHED, 0);
	(void)sqlite3_limit(run->db, SQLITE_LIMIT_WORKER_THREADS, 0);
	(void)sqlite3_limit(run->db, SQLITE_LIMIT_COLUMN, SQL_MAX_COLUMNS);
	(void)sqlite3_limit(run->db, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_LIKE_PATTERN);
	(void)sqlite3_limit(run->db, SQLITE_LIMIT_LENGTH, (int)MIN(run->limits.value, INT32_MAX));
	sqlite3_progress_handler(run->db, STEPS_BETWEEN_CHECKS, is_overdue, &run->session);
	return sqlite3_set_authorizer(run->db, authorize, run);
}

static int refuse(struct error *err)
{
	return error_set(err, -EINVAL,
	                 "the statement is refused: sql only reads its views, so write a SELECT");
}

static int explain_failure(const struct execution *run, int status, struct error *err)
{
	const char *complaint = sqlite3_errmsg(run->db);

	if (run->budget.exceeded)
		return error_set(
			err, -ERANGE,
			"the statement needs more than %s of memory to sort, group or "
			"join: narrow it by range, time, type or host, read functions or "
			"stacks in place of samples, or allow more with sql --memory-limit",
			size_text(run->limits.memory).text);
	if (run->session.failure.code) {
		*err = run->session.failure;
		return err->code;
	}
	if (run->refused || status == SQLITE_READONLY || strstr(complaint, "may not be "))
		return refuse(err);
	if (status == SQLITE_TOOBIG)
		return error_set(err, -ERANGE, "a value is longer than %s: make shorter ones",
		                 size_text(run->limits.value).text);
	if (status == SQLITE_NOMEM)
		return error_nomem(err);
	return sql_explain_mistake(complaint, run->statement, err);
}

static int prepare(struct execution *run, struct error *err)
{
	sqlite3_stmt *second = NULL;
	const char *rest;
	int status = open_sandbox(run);

	for (rest = run->statement; status == SQLITE_OK && *rest && !run->prepared;)
		status = sqlite3_prepare_v2(run->db, rest, -1, &run->prepared, &rest);
	if (status != SQLITE_OK)
		return explain_failure(run, status, err);
	if (!run->prepared)
		return error_set(err, -EINVAL,
		                 "there is no statement: write one such as SELECT * FROM samples "
		                 "LIMIT 10");
	if (!sqlite3_stmt_readonly(run->prepared) || !sqlite3_column_count(run->prepared))
		return refuse(err);
	status = sqlite3_prepare_v2(run->db, rest, -1, &second, NULL);
	(void)sqlite3_finalize(second);
	if (status != SQLITE_OK || second)
		return error_set(err, -EINVAL,
		                 "there is more than one statement: give one at a time");
	if (sqlite3_bind_parameter_count(run->prepared))
		return error_set(err, -EINVAL,
		                 "the statement has a parameter, which nothing sets: write its "
		                 "value, with text in single quotes");
	return 0;
}

/* They are the keys of JSON objects, so one that repeats gets a number. */
static void add_headings(sqlite3_stmt *prepared, struct sql_result *result)
{
	AUTO(interner_release) struct interner taken = {0};
	AUTO(buffer_release) struct buffer heading = {0};

	result->column_count = sqlite3_column_count(prepared);
	for (size_t i = 0; i < result->column_count; i++) {
		const char *name = sqlite3_column_name(prepared, (int)i) ?: "";
		unsigned repeats = 0;

		do {
			buffer_truncate(&heading, 0);
			buffer_printf(&heading, "%c%s%s%.0u", CELL_TEXT, name, repeats ? ":" : "",
			              repeats);
			repeats++;
		} while (!heading.failed && interner_find(&taken, heading.data, heading.size));
		(void)interner_add(&taken, heading.data, heading.size);
		buffer_append(&result->cells, buffer_text(&heading), heading.size + 1);
	}
	result->cells.failed |= heading.failed || taken.failed;
}

/* With as few digits as give the same number back. */
static void add_real(double value, struct buffer *cells)
{
	char text[32];

	for (int digits = 15; digits <= 17; digits++) {
		(void)snprintf(text, sizeof(text), "%.*g", digits, value);
		if (strtod(text, NULL) == value)
			break;
	}
	buffer_printf(cells, "%c%s", isfinite(value) ? CELL_NUMBER : CELL_NULL,
	              isfinite(value) ? text : "");
}

static void add_cell(sqlite3_stmt *prepared, int index, struct buffer *cells)
{
	int type = sqlite3_column_type(prepared, index);

	if (type == SQLITE_INTEGER) {
		buffer_printf(cells, "%c%lld", CELL_NUMBER, sqlite3_column_int64(prepared, index));
	} else if (type == SQLITE_FLOAT) {
		add_real(sqlite3_column_double(prepared, index), cells);
	} else if (type == SQLITE_NULL) {
		buffer_putc(cells, CELL_NULL);
	} else if (type == SQLITE_TEXT) {
		const char *text = (const char *)sqlite3_column_text(prepared, index);

		cells->failed |= !text;
		buffer_putc(cells, CELL_TEXT);
		buffer_puts(cells, text ?: "");
	} else {
		const uint8_t *bytes = sqlite3_column_blob(prepared, index);

		buffer_putc(cells, CELL_TEXT);
		for (int at = 0; bytes && at < sqlite3_column_bytes(prepared, index); at++)
			buffer_printf(cells, "%02x", bytes[at]);
	}
	buffer_putc(cells, '\0');
}

static int fetch_rows(struct execution *run, struct sql_result *result, struct error *err)
{
	size_t per_row;
	int status;

	add_headings(run->prepared, result);
	per_row = result->cells.size + JSON_PER_CELL * result->column_count;
	while ((status = sqlite3_step(run->prepared)) == SQLITE_ROW && !result->cells.failed) {
		result->row_count++;
		for (size_t i = 0; i < result->column_count; i++) {
			add_cell(run->prepared, (int)i, &result->cells);
			if (result->cells.size + per_row * result->row_count >
			    (size_t)run->limits.answer)
				return error_set(
					err, -ERANGE,
					"the answer is larger than %s, at row %zu: add a LIMIT, "
					"ask for fewer columns, or sum it with GROUP BY",
					size_text(run->limits.answer).text, result->row_count);
		}
	}
	if (result->cells.failed)
		return explain_failure(run, SQLITE_NOMEM, err);
	return status == SQLITE_DONE ? 0 : explain_failure(run, status, err);
}

/* Checks the query's words, also for a statement that reads no view. */
static int check_words(struct sql_session *session, struct error *err)
{
	AUTO(functions_release) struct functions functions = {0};
	struct time_range *time = &session->answer.sides[SIDE_NEW].time;
	struct store_summary all = {0};
	struct range range;

	if (functions_prepare(&functions, session->store, &session->query, NULL, err) < 0 ||
	    store_summarize(session->store, &all, err) < 0 ||
	    range_resolve(session->store, session->query.range ?: "all", session->query.time,
	                  &range, err) < 0)
		return err->code;
	*time = range.time;
	if (!all.time.to)
		session_warn(session, 0, "the database holds no data yet");
	else if (!time_overlap(*time, all.time))
		session_warn(session, 0, "the range holds no data: the database covers %s to %s",
		             time_text(all.time.from).text, time_text(all.time.to).text);
	return 0;
}

int sql_run(struct store *store, const struct query *query, const char *statement,
            struct sql_limits limits, struct sql_result *ret, struct error *err)
{
	struct query words = {.range = query->range,
	                      .names = query->names,
	                      .deadline = query->deadline,
	                      .time = query->time,
	                      .cancelled = query->cancelled};
	struct execution run = {.statement = statement,
	                        .limits = limits,
	                        .session = {.store = store, .query = words},
	                        .budget.left = limits.memory};
	struct sql_session *session = &run.session;
	int status;

	if (query->names && text_equal(query->names, "task"))
		return error_set(
			err, -EINVAL,
			"SQL cannot rename by task: select the label task beside the name");
	if (session_begin_reading(session, err) < 0)
		return err->code;
	status = check_words(session, err);
	budget_apply(&run.budget);
	status = status ?: prepare(&run, err) ?: fetch_rows(&run, ret, err);
	budget_apply(NULL);
	(void)sqlite3_finalize(run.prepared);
	(void)sqlite3_close(run.db);
	session_end_reading(session);
	ret->answer = TAKE(session->answer, (struct answer){0});
	session_release(session);
	return status;
}
