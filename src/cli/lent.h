/* The server's side of --server. */
#pragma once

#include "http/commands.h"

/* Runs a command on the server's store, in the calling thread, and collects what it prints. */
int lent_run(struct command_call *call, struct error *err);
