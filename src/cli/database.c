#include "cli/database.h"

#include <ctype.h>

#include "base/caller.h"
#include "base/log.h"
#include "http/commands.h"

#define LOCAL_DATABASE "flamewell.db"
#define SERVICE_DATABASE "/var/lib/flamewell/flamewell.db"

const struct flag database_flags[] = {
	{"db", "PATH",
         "the database (default: $FLAMEWELL_DB, the config file, then ./" LOCAL_DATABASE ")", 0},
	{0},
};

const struct flag save_flags[] = {
	{"save", "NAME", "keep it as the snapshot @NAME", 0},
	{"append", NULL, "add to that snapshot if it exists", 0},
	{"replace", NULL, "replace that snapshot if it exists", 0},
	{0},
};

const char *database_path(const struct arguments *args)
{
	return arguments_get(args, "db") ?: LOCAL_DATABASE;
}

static int open_or_create(const struct arguments *args, struct store **ret, struct error *err)
{
	const char *path = database_path(args);
	/* The store's other files take their owner and mode from this one. */
	int fd = caller_create(path, 0644);

	if (fd < 0 && fd != -EEXIST)
		return error_set(
			err, fd,
			"cannot create the database %s (%s): name a path that you can write to "
			"with --db",
			path, strerror(-fd));
	closep(&fd);
	return store_open(path, STORE_WRITE, ret, err);
}

int database_open_for_writing(const struct arguments *args, struct store **ret, struct error *err)
{
	if (!args->lent)
		return open_or_create(args, ret, err);
	if (!args->lent->may_write)
		return error_set(err, -EACCES,
		                 "this command writes, so it needs a POST with the token");
	*ret = store_share(args->lent->store);
	return 0;
}

static bool is_missing(const char *path)
{
	return access(path, F_OK) != 0 && errno == ENOENT;
}

const char *database_find(const struct arguments *args)
{
	const char *path = database_path(args);

	if (!arguments_has(args, "db") && !is_missing(SERVICE_DATABASE)) {
		path = is_missing(path) ? SERVICE_DATABASE : path;
		log_info("reading %s", path);
	}
	return path;
}

const char *database_sibling(const char *database, const char *suffix, struct buffer *out)
{
	AUTO_FREE char *real = realpath(database, NULL);

	buffer_printf(out, "%s%s", real ?: database, suffix);
	return buffer_text(out);
}

int database_open_for_reading(const struct arguments *args, struct store **ret, struct error *err)
{
	const char *path;

	if (args->lent) {
		*ret = store_share(args->lent->store);
		return 0;
	}
	path = database_find(args);
	if (is_missing(path))
		return error_set(
			err, -ENOENT,
			"there is no database at %s: make one with flamewell record, serve or "
			"import, or name one with --db",
			path);
	return store_open(path, STORE_READ, ret, err);
}

int arguments_save(const struct arguments *args, struct save *ret, struct error *err)
{
	bool append = arguments_has(args, "append"), replace = arguments_has(args, "replace");

	ret->name = arguments_get(args, "save");
	ret->mode = append ? SAVE_APPEND : replace ? SAVE_REPLACE : SAVE_NEW;
	if (append && replace)
		return error_set(err, -EINVAL, "give --append or --replace, not both");
	if ((append || replace) && !ret->name)
		return error_set(err, -EINVAL, "--%s needs --save NAME",
		                 append ? "append" : "replace");
	if (ret->name && ret->name[0] == '@')
		ret->name++;
	return 0;
}

void database_put_flag(const struct arguments *args, struct buffer *out)
{
	const char *path = arguments_get(args, "db");
	bool plain = true;

	if (!path)
		return;
	for (const char *at = path; *at; at++)
		plain &= isalnum((unsigned char)*at) || strchr("/._-+:@", *at);
	buffer_puts(out, plain ? " --db " : " --db '");
	for (const char *at = path; *at; at++)
		buffer_printf(out, *at == '\'' ? "'\\'%c" : "%c", *at);
	buffer_puts(out, plain ? "" : "'");
}
