/* The cgroup v2 tree, wherever it is mounted. Paths are as /proc/PID/cgroup gives them. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* Takes a folder, or a path below the mount. Returns its descriptor, and the path to be freed. */
int cgroup_open(const char *given, char **ret_path, struct error *err);

bool cgroup_of_process(pid_t pid, struct buffer *path);

/* As BPF gives it; 0 if unknown. */
uint64_t cgroup_id_of_process(pid_t pid);

/* Appends its paths in the v1 hierarchies, each with a NUL; nothing on a host that has none. */
void cgroup_v1_paths(pid_t pid, struct buffer *paths);

/* Finds a cgroup by its id, trying first the one that `pid` is in now. */
bool cgroup_by_id(uint64_t id, pid_t pid, struct buffer *path);
