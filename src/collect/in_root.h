/* Paths below another's root folder, with links resolved as a process inside it would see them. */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "base/cleanup.h"

/* As open_regular_file(). A negative `root` is our own. */
int in_root_open_file(int root, const char *path, struct stat *ret_status);
/* NULL if it cannot be opened. */
DIR *in_root_open_folder(int root, const char *path);
