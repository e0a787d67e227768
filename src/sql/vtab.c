/* The views as SQLite's virtual tables. */
#include "base/hash.h"
#include "base/saturating.h"
#include "base/text.h"
#include "sql/walk.h"

#define MODULE "flamewell"
#define FULL_COST 1e7
#define FRAMES_COST 30
#define MAX_CONSTRAINTS 16
/* More than a double is off by, at today's count of nanoseconds. */
#define ROUNDING_NS 4096

/* An index's name has one of these letters for each of its values. */
enum constraint {
	AT_LEAST = '>',
	AT_MOST = '<',
	AT_TIME = '=',
	OF_TYPE = 't',
	OF_HOST = 'h',
	ARGUMENT = 'a',
};

struct table {
	sqlite3_vtab base;
	struct sql_session *session;
	const struct view *view;
};

struct cursor {
	sqlite3_vtab_cursor base;
	struct walk walk;
};

static int fail(sqlite3_vtab *table, const struct error *err)
{
	((struct table *)table)->session->failure = *err;
	sqlite3_free(table->zErrMsg);
	table->zErrMsg = sqlite3_mprintf("%s", err->message);
	return err->code == -ENOMEM ? SQLITE_NOMEM : SQLITE_ERROR;
}

static int declare(sqlite3 *db, const struct view *view)
{
	AUTO(buffer_release) struct buffer sql = {0};

	for (const enum column *column = view->columns; *column; column++)
		buffer_printf(&sql, "%s\"%s\" %s%s", sql.size ? ", " : "CREATE TABLE x(",
		              column_name(*column), column_type(*column),
		              column_is_hidden(*column) ? " HIDDEN" : "");
	buffer_putc(&sql, ')');
	return sql.failed ? SQLITE_NOMEM : sqlite3_declare_vtab(db, sql.data);
}

static int connect_table(sqlite3 *db, void *session, int argc, const char *const *argv,
                         sqlite3_vtab **ret, char **ret_message)
{
	const struct view *view = sql_views;
	struct table *table;
	int status;

	while (view->name && !(argc == 4 && text_equal(argv[3], view->name)))
		view++;
	if (!view->name) {
		*ret_message = sqlite3_mprintf("name a view, as in USING " MODULE "(samples)");
		return SQLITE_ERROR;
	}
	status = declare(db, view);
	if (status != SQLITE_OK)
		return status;
	table = calloc(1, sizeof(*table));
	if (!table)
		return SQLITE_NOMEM;
	*table = (struct table){.session = session, .view = view};
	*ret = &table->base;
	return SQLITE_OK;
}

/* Were it the same function, the module would be a table by its own name too. */
static int create_table(sqlite3 *db, void *session, int argc, const char *const *argv,
                        sqlite3_vtab **ret, char **ret_message)
{
	return connect_table(db, session, argc, argv, ret, ret_message);
}

static int disconnect_table(sqlite3_vtab *table)
{
	free(table);
	return SQLITE_OK;
}

static char constraint_of(const struct view *view, sqlite3_index_info *info, int index)
{
	const struct sqlite3_index_constraint *given = &info->aConstraint[index];
	enum column column = given->iColumn < 0 ? COLUMN_NONE : view->columns[given->iColumn];
	bool equals = given->op == SQLITE_INDEX_CONSTRAINT_EQ;

	if (column == COLUMN_TIME) {
		if (given->op == SQLITE_INDEX_CONSTRAINT_GT ||
		    given->op == SQLITE_INDEX_CONSTRAINT_GE)
			return AT_LEAST;
		if (given->op == SQLITE_INDEX_CONSTRAINT_LT ||
		    given->op == SQLITE_INDEX_CONSTRAINT_LE)
			return AT_MOST;
		return equals ? AT_TIME : 0;
	}
	if (equals && (column == COLUMN_SNAPSHOT || column == COLUMN_OF_STACK))
		return ARGUMENT;
	if (!equals || sqlite3_stricmp(sqlite3_vtab_collation(info, index), "BINARY") != 0)
		return 0;
	if (column == COLUMN_TYPE)
		return OF_TYPE;
	return column == COLUMN_HOST ? OF_HOST : 0;
}

static bool uses_snapshot(const struct view *view, const sqlite3_index_info *info)
{
	for (size_t i = 0; view->columns[i]; i++)
		if (view->columns[i] == COLUMN_SNAPSHOT)
			return info->colUsed >> i & 1;
	return false;
}

static int choose_index(sqlite3_vtab *table, sqlite3_index_info *info)
{
	const struct view *view = ((struct table *)table)->view;
	char letters[MAX_CONSTRAINTS + 2] = "";
	bool wants_argument = false;
	int count = 0;

	for (int i = 0; i < info->nConstraint; i++) {
		char letter = constraint_of(view, info, i);

		wants_argument |= letter == ARGUMENT;
		if (!letter || !info->aConstraint[i].usable ||
		    (letter == ARGUMENT ? strchr(letters, ARGUMENT) != NULL
		                        : count >= MAX_CONSTRAINTS))
			continue;
		letters[count++] = letter;
		info->aConstraintUsage[i].argvIndex = count;
	}
	if (wants_argument && !strchr(letters, ARGUMENT))
		return SQLITE_CONSTRAINT;
	info->idxNum = uses_snapshot(view, info);
	info->idxStr = sqlite3_mprintf("%s", letters);
	info->needToFreeIdxStr = 1;
	/* Narrowing never halves the cost, or SQLite would make a pass for each side of an OR. */
	info->estimatedCost = view->source->list ? FRAMES_COST : FULL_COST * (1 - 0.02 * count);
	/* A plan that lacks the argument can only fail, so any other is better. */
	if (!wants_argument && (info->idxNum || view->source == &frame_rows))
		info->estimatedCost = FULL_COST * FULL_COST;
	info->estimatedRows = (sqlite3_int64)info->estimatedCost;
	return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **ret)
{
	const struct table *table = (struct table *)base;
	AUTO_FREE struct cursor *cursor = calloc(1, sizeof(*cursor));
	struct error err;

	if (!cursor)
		return SQLITE_NOMEM;
	if (session_begin_reading(table->session, &err) < 0)
		return fail(base, &err);
	cursor->walk.session = table->session;
	cursor->walk.view = table->view;
	*ret = &TAKE_PTR(cursor)->base;
	return SQLITE_OK;
}

static struct walk *walk_of(sqlite3_vtab_cursor *cursor)
{
	return &((struct cursor *)cursor)->walk;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
	walk_release(walk_of(cursor));
	session_end_reading(walk_of(cursor)->session);
	free(cursor);
	return SQLITE_OK;
}

/* SQLite would put any text above every number, and so answer with all rows or none. */
static int narrow_time(struct walk *walk, struct time_range *time, char letter,
                       sqlite3_value *value, struct error *err)
{
	int type = sqlite3_value_numeric_type(value);
	int64_t at = sqlite3_value_int64(value), slack = type == SQLITE_FLOAT ? ROUNDING_NS : 0;

	if (type == SQLITE_TEXT || type == SQLITE_BLOB)
		return error_set(err, -EINVAL,
		                 "time is a number of nanoseconds since 1970: compare it with "
		                 "parse_time('%.100s')",
		                 sqlite3_value_text(value));
	if (at > NS_PER_SECOND && at < NS_PER_DAY)
		session_warn(walk->session, 0,
		             "time is in nanoseconds, and is compared with what looks like seconds "
		             "or milliseconds: parse_time() takes Unix seconds");
	if (letter != AT_MOST)
		time->from = MAX(time->from, saturating_add(at, -slack));
	if (letter != AT_LEAST)
		time->to = MIN(time->to, saturating_add(at, slack + 1));
	return 0;
}

static char *copy_text(sqlite3_value *value, bool *failed)
{
	char *copy = strdup((const char *)sqlite3_value_text(value) ?: "");

	*failed |= !copy;
	return copy;
}

static int start_pass(sqlite3_vtab_cursor *cursor, int needs_snapshot, const char *letters,
                      int argc, sqlite3_value **argv)
{
	AUTO_FREE char *type = NULL, *host = NULL, *argument = NULL;
	struct time_range time = ALL_TIME;
	struct walk *walk = walk_of(cursor);
	bool failed = false;
	struct error err;

	walk->ended = true;
	for (int i = 0; i < argc; i++) {
		bool is_text = sqlite3_value_type(argv[i]) == SQLITE_TEXT;

		if (sqlite3_value_type(argv[i]) == SQLITE_NULL)
			return SQLITE_OK; /* no comparison with it holds */
		if (letters[i] == ARGUMENT)
			argument = argument ?: copy_text(argv[i], &failed);
		else if (letters[i] == OF_TYPE && is_text)
			type = type ?: copy_text(argv[i], &failed);
		else if (letters[i] == OF_HOST && is_text)
			host = host ?: copy_text(argv[i], &failed);
		else if (strchr("<=>", letters[i]) &&
		         narrow_time(walk, &time, letters[i], argv[i], &err) < 0)
			return fail(cursor->pVtab, &err);
	}
	if (failed)
		return SQLITE_NOMEM;
	if (needs_snapshot && !argument) {
		error_format(&err, -EINVAL,
		             "the column snapshot has a value only where one is asked for: write "
		             "%s('NAME'), snapshot = 'NAME' or snapshot IN (...)",
		             walk->view->name);
		return fail(cursor->pVtab, &err);
	}
	if (walk_start(walk,
	               (struct narrowing){time, TAKE_PTR(type), TAKE_PTR(host), TAKE_PTR(argument)},
	               &err) < 0)
		return fail(cursor->pVtab, &err);
	return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *cursor)
{
	struct error err;

	return walk_next(walk_of(cursor), &err) < 0 ? fail(cursor->pVtab, &err) : SQLITE_OK;
}

static int has_ended(sqlite3_vtab_cursor *cursor)
{
	return walk_of(cursor)->ended;
}

static int put_cell(sqlite3_vtab_cursor *cursor, sqlite3_context *out, int index)
{
	struct walk *walk = walk_of(cursor);

	walk_put_cell(walk, walk->view->columns[index], out);
	return SQLITE_OK;
}

/* SQLite tells by it which rows two passes share, as for an OR or a RIGHT JOIN. */
static int get_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *ret)
{
	const struct walk *walk = walk_of(cursor);
	const char *argument = walk->narrowing.argument ?: "";

	*ret = (sqlite3_int64)(walk_place(walk, walk->group, walk->item) ^
	                       hash_bytes(argument, strlen(argument)));
	return SQLITE_OK;
}

static const sqlite3_module module = {
	.xCreate = create_table,
	.xConnect = connect_table,
	.xBestIndex = choose_index,
	.xDisconnect = disconnect_table,
	.xDestroy = disconnect_table,
	.xOpen = open_cursor,
	.xClose = close_cursor,
	.xFilter = start_pass,
	.xNext = next_row,
	.xEof = has_ended,
	.xColumn = put_cell,
	.xRowid = get_rowid,
};

int sql_create_views(sqlite3 *db, const char *schema, struct sql_session *session,
                     void (*destroy)(void *session))
{
	int status = sqlite3_create_module_v2(db, MODULE, &module, session, destroy);
	char sql[160];

	for (const struct view *view = sql_views; status == SQLITE_OK && view->name; view++) {
		(void)snprintf(sql, sizeof(sql), "CREATE VIRTUAL TABLE %s.%s USING " MODULE "(%s)",
		               schema, view->name, view->name);
		status = sqlite3_exec(db, sql, NULL, NULL, NULL);
	}
	return status;
}
