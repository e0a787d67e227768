/* The client's side of --server: the command line is sent there, and what it printed comes back. */
#pragma once

#include "cli/command.h"

/*
 * A command that lists these works through a server if it gets its store from cli/database.h and
 * its query from arguments_query(), and prints only through output_write() and base/log.h.
 */
extern const struct flag remote_flags[];

bool command_takes_server(const struct command *command);

/* In place of `command->run`, where --server is given. */
int remote_run(const struct command *command, const struct arguments *args, struct error *err);

/* Fetches a range from --server as a flamewell file. */
int remote_export(const struct arguments *args, const char *range, struct buffer *out,
                  struct error *err);
