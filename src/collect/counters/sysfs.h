/* Small files of /sys and /proc. Each call takes a folder and a formatted path below it. */
#pragma once

#include <glob.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/* The first line, cut to fit. `ret` is "" if there is no such file. */
bool sysfs_text(char *ret, size_t size, const char *folder, const char *format, ...) PRINTF_LIKE(4);
bool sysfs_number(int64_t *ret, const char *folder, const char *format, ...) PRINTF_LIKE(3);

/* The paths that match, sorted. Free it with globfree(). */
glob_t sysfs_list(const char *folder, const char *pattern);

#define PATHS_FOREACH(path, list) for (char **(path) = (list).gl_pathv; (path) && *(path); (path)++)
