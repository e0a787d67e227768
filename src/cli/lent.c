#include "cli/lent.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/reading.h"
#include "cli/remote.h"

/* They lay out a table, so no route has a use for them. */
static bool is_of_layout(const char *name)
{
	return text_equal(name, "lines") || text_equal(name, "context");
}

static int parse(const struct command *command, char **argv, struct arguments *args,
                 struct error *err)
{
	const struct flag *tables[COMMAND_MAX_TABLES + 1] = {0};

	memcpy(tables, command->flags, sizeof(command->flags));
	if (arguments_parse(argv, tables, false, args, err) < 0)
		return err->code;
	ARRAY_FOREACH(flag, args->flags)
		if (!routes_take_word(flag->name) && !is_of_layout(flag->name))
			return error_set(err, -EINVAL, "--%s does not work with --server",
			                 flag->name);
	if (args->operands.count < command->min_operands ||
	    args->operands.count > command->max_operands)
		return error_set(err, -EINVAL, "write flamewell %s [FLAGS] %s", command->name,
		                 command->usage ?: "");
	return arguments_read_timeout(args, err);
}

int lent_run(struct command_call *call, struct error *err)
{
	AUTO(arguments_release) struct arguments args = {.lent = call};
	const struct command *command = NULL;
	int status;

	if (command_find(call->name, &command, err) < 0)
		return err->code;
	if (!command_takes_server(command))
		return error_set(err, -EINVAL, "a server does not run %s for its clients",
		                 command->name);
	if (parse(command, call->argv, &args, err) < 0)
		return err->code;
	log_capture(&call->messages);
	output_capture(&call->output);
	status = command->run(&args, err);
	if (status < 0 && status != -ETIMEDOUT && status != -ECANCELED) {
		log_error("%s", err->message);
		status = status == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
	}
	output_capture(NULL);
	log_capture(NULL);
	return status;
}
