/* Under sudo, the files that we make in the working directory belong to the user who typed it. */
#pragma once

#include <sys/types.h>

/* Creates a file that does not exist yet, open for writing. Returns it or a negative errno. */
int caller_create(const char *path, mode_t mode);
