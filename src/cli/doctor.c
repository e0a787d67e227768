#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/database.h"
#include "cli/table.h"
#include "collect/checkup.h"

static const char *const state_names[] = {
	[CHECK_OK] = "ok", [CHECK_LIMITED] = "limited", [CHECK_FAILED] = "failed"};

static void check_database(struct checkup *checkup, const struct arguments *args)
{
	AUTO(store_closep) struct store *store = NULL;
	const char *path = database_path(args);
	struct error err;

	if (access(path, F_OK) != 0 && errno == ENOENT)
		checkup_add(checkup, "database", CHECK_OK,
		            "%s will be made by serve, record or import", path);
	else if (store_open(path, STORE_READ, &store, &err) < 0)
		checkup_add(checkup, "database", CHECK_FAILED, "%s", err.message);
	else
		checkup_add(checkup, "database", CHECK_OK, "%s is readable", path);
}

static void put_json(const struct checkup *checkup, struct buffer *out)
{
	json_open(out, NULL, '{');
	json_open(out, "rows", '[');
	ARRAY_FOREACH(check, checkup->checks) {
		json_open(out, NULL, '{');
		json_string(out, "name", check->name);
		json_string(out, "state", state_names[check->state]);
		json_string(out, "detail", check->detail);
		json_close(out, '}');
	}
	json_close(out, ']');
	json_close(out, '}');
	buffer_putc(out, '\n');
}

static void put_table(const struct checkup *checkup, enum output_format format, struct buffer *out)
{
	AUTO(table_release) struct table table = {.columns = "ttt"};

	table_add_headings(&table, "name,state,detail");
	ARRAY_FOREACH(check, checkup->checks) {
		table_add(&table, "%s", check->name);
		table_add(&table, "%s", state_names[check->state]);
		table_add(&table, "%s", check->detail);
	}
	table_put(&table, format, out);
}

static int run(const struct arguments *args, struct error *err)
{
	AUTO(array_release) struct checkup checkup = {0};
	AUTO(buffer_release) struct buffer out = {0};
	enum output_format format;

	if (arguments_format(args, &format, err) < 0)
		return err->code;
	checkup_run(&checkup);
	check_database(&checkup, args);
	if (format == OUTPUT_JSON)
		put_json(&checkup, &out);
	else
		put_table(&checkup, format, &out);
	return output_write(&out, NULL, err);
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Say what works on this machine, what does not, and the cure",
	.flags = {format_flags, database_flags},
	.run = run,
};
