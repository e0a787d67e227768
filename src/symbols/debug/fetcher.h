/*
 * Gets debug files from the debuginfod servers in $DEBUGINFOD_URLS. It is a process of its own,
 * with no capabilities, and the only one that ever loads libdebuginfod.
 */
#pragma once

#include "symbols/indexer.h"

/* Fails if the library is missing. Stop it with indexer_stop(). */
int fetcher_start(struct indexer *fetcher, struct error *err);

/* Does not block. indexer_receive() yields the debug file, or why there is none. */
int fetcher_request(const struct indexer *fetcher, const char *build_id);
