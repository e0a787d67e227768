/* What a cgroup's path and a pod's name tell by themselves. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define CONTAINER_ID_DIGITS 64

/* Each is "" where the path does not tell. Of nested containers and pods it holds the innermost. */
struct container_path {
	char unit[256];
	char container_id[CONTAINER_ID_DIGITS + 1];
	char pod_uid[37];
	uid_t user; /* whose session it is in; else 0 */
};

void container_path_parse(const char *path, struct container_path *ret);

/* Cuts off what controllers append to the names of their pods. */
void container_workload_of(const char *pod, const char *pod_uid, const char *node, char *ret,
                           size_t size);
