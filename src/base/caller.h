/* Under sudo, the files that we make in the working directory belong to the user who typed it. */
#pragma once

#include <sys/types.h>

/* The user who typed sudo, or else our own. */
uid_t caller_uid(void);

/* Makes a file that we have just made the caller's, if it is in such a place. */
void caller_give(int fd, const char *path);

/* Creates a file that does not exist yet, open for writing. Returns it or a negative errno. */
int caller_create(const char *path, mode_t mode);
