#include "base/text.h"
#include "cli/command.h"
#include "cli/database.h"
#include "cli/table.h"
#include "query/lists.h"

static int put_table(struct store *store, enum output_format format, struct buffer *out,
                     struct error *err)
{
	AUTO(catalog_release) struct catalog snapshots = {0};
	AUTO(table_release) struct table table = {.columns = "ttt"};

	if (store_list_snapshots(store, &snapshots, err) < 0)
		return err->code;
	table_add_headings(&table, "name,from,to");
	ARRAY_FOREACH(snapshot, snapshots.entries) {
		table_add(&table, "%s", snapshot->name);
		table_add(&table, "%s", time_text(snapshot->time.from).text);
		table_add(&table, "%s", time_text(snapshot->time.to).text);
	}
	table_put(&table, format, out);
	return 0;
}

static int list(const struct arguments *args, struct store *store, struct error *err)
{
	AUTO(buffer_release) struct buffer out = {0};
	enum output_format format;

	if (arguments_format(args, &format, err) < 0)
		return err->code;
	if ((format == OUTPUT_JSON ? list_snapshots_json(store, &out, err)
	                           : put_table(store, format, &out, err)) < 0)
		return err->code;
	buffer_puts(&out, format == OUTPUT_JSON ? "\n" : "");
	return output_write(&out, NULL, err);
}

static int run(const struct arguments *args, struct error *err)
{
	const char *action = args->operands.items[0], *name = ARRAY_LAST(args->operands);
	AUTO(store_closep) struct store *store = NULL;

	if (text_equal(action, "list") && args->operands.count == 1)
		return database_open_for_reading(args, &store, err) ?: list(args, store, err);
	if (!text_equal(action, "delete") || args->operands.count != 2)
		return error_set(err, -EINVAL,
		                 "write flamewell snapshot list, or snapshot delete NAME");
	if (access(database_path(args), F_OK) != 0)
		return error_set(err, system_error(),
		                 "cannot find the database %s (%m): name it with --db",
		                 database_path(args));
	return database_open_for_writing(args, &store, err)
	               ?: store_delete_snapshot(store, name + (name[0] == '@'), err);
}

const struct command snapshot_command = {
	.name = "snapshot",
	.summary = "List or delete the names that --save gave",
	.usage = "list | delete NAME",
	.flags = {format_flags, database_flags},
	.min_operands = 1,
	.max_operands = 2,
	.run = run,
};
