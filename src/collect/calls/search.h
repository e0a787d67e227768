/* Finds the files that --trace may mean before any process maps them, so that no call is missed. */
#pragma once

#include <sys/stat.h>

#include "collect/calls/targets.h"

/* One version of a file. */
struct library {
	int fd;
	struct stat status;
	uint64_t targets; /* a bit for each that means it */
	char *path;
};

struct libraries {
	ARRAY(struct library) list;
	bool failed;
};

/* Takes `fd`, which may be negative. A file that is there already gains the targets. */
void libraries_add(struct libraries *libraries, int fd, const char *path, uint64_t targets);
void libraries_release(struct libraries *libraries);

/* A bit for each target that names this path. */
uint64_t targets_naming(const struct targets *targets, const char *path);

/*
 * Looks where the dynamic linker would. `program` is the command to be run, or NULL; `pid` is the
 * process whose root folder counts first, or 0. It fails for a path that is not there.
 */
int libraries_search(struct libraries *libraries, const struct targets *targets,
                     const char *program, pid_t pid, struct error *err);
