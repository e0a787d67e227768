#include "cli/command.h"
#include "cli/database.h"
#include "cli/reading.h"
#include "cli/remote.h"
#include "sql/statement.h"

#define DEFAULT_TIMEOUT NS_PER_MINUTE
#define DEFAULT_MEMORY (512 * MIB)
#define MAX_VALUE (64 * MIB)

_Static_assert(SQL_MAX_COLUMNS <= TABLE_MAX_COLUMNS, "a table must hold any answer");

static const struct flag flags[] = {
	{"range", "RANGE", "15m, FROM..TO, @NAME, @NAME:20%..80% or all (the default)", 0},
	{"names", "STYLE", "C++ and Rust names: full (the default), short or mangled", 0},
	{"timeout", "DUR", "stop the statement after this long (default: 1m)", 0},
	{"memory-limit", "SIZE", "for its work, and again for its answer (default: 512MiB)", 0},
	{0},
};

static void put_result(const struct sql_result *result, enum output_format format,
                       struct buffer *out)
{
	char columns[SQL_MAX_COLUMNS + 1] = "";
	AUTO(table_release) struct table table = {.columns = columns};
	const char *cell = buffer_text(&result->cells);
	size_t count = result->column_count;

	if (format == OUTPUT_JSON) {
		sql_result_put_json(result, out);
		buffer_putc(out, '\n');
		return;
	}
	/* Any text makes a column one of text, which CSV keeps from running as a formula. */
	memset(columns, 'n', count);
	for (size_t i = 0; i < count * (result->row_count + 1); i++, cell = sql_next_cell(cell)) {
		if (*cell == CELL_TEXT && i >= count)
			columns[i % count] = 't';
		buffer_append(&table.cells, cell + 1, strlen(cell));
	}
	table_put(&table, format, out);
}

static int read_memory_limit(const struct arguments *args, int64_t *value, struct error *err)
{
	const char *text = arguments_get(args, "memory-limit");

	if (text && (size_parse(text, value, err) < 0 || *value < (int64_t)MIB))
		return error_set(err, -EINVAL,
		                 "--memory-limit cannot be '%.100s': write a size of 1MiB or more, "
		                 "such as 2GiB",
		                 text);
	return 0;
}

static int run(const struct arguments *args, struct error *err)
{
	AUTO(store_closep) struct store *store = NULL;
	AUTO(sql_result_release) struct sql_result result = {0};
	AUTO(buffer_release) struct buffer out = {0};
	int64_t timeout = DEFAULT_TIMEOUT, memory = DEFAULT_MEMORY;
	struct query query = arguments_query(args);
	enum output_format format;

	if (arguments_format(args, &format, err) < 0 ||
	    arguments_duration(args, "timeout", NS_PER_MS, NS_PER_DAY, &timeout, err) < 0 ||
	    read_memory_limit(args, &memory, err) < 0 ||
	    database_open_for_reading(args, &store, err) < 0)
		return err->code;
	query.deadline = query.deadline ?: monotonic_now() + timeout;
	if (sql_run(store, &query, args->operands.items[0],
	            args->lent ? SQL_SERVER_LIMITS
	                       : (struct sql_limits){.memory = memory,
	                                             .answer = memory,
	                                             .value = MAX_VALUE},
	            &result, err) < 0)
		return err->code;
	print_warnings(&result.answer);
	put_result(&result, format, &out);
	return output_write(&out, NULL, err);
}

const struct command sql_command = {
	.name = "sql",
	.summary = "Run a SELECT over views of samples, stacks, spans and counters",
	.usage = "\"SELECT ...\"",
	.examples = "  flamewell sql \"SELECT name FROM sqlite_schema\"\n"
		    "  flamewell sql \"SELECT name, type FROM pragma_table_info('samples')\"\n"
		    "  flamewell sql --range 1h \"SELECT host, sum(value) / 1e9 AS seconds FROM "
		    "stacks\n"
		    "      WHERE type = 'cpu' GROUP BY host\"\n",
	.flags = {flags, format_flags, database_flags, remote_flags},
	.min_operands = 1,
	.max_operands = 1,
	.run = run,
};
