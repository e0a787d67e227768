/* A process as it sees itself: its /tmp and its pid there. Both stay in reach once it is gone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

struct home {
	pid_t pid, tid; /* as we see them; the thread is one that was alive */
	pid_t own_pid;
	uid_t first_uid, uid; /* effective: when it was first seen, and last */
	gid_t gid;
	bool catches_quit;
	int tmp, pidfd;
};

#define HOME_CLOSED ((struct home){.tmp = -1, .pidfd = -1})

/* Returns 0 or a negative errno. */
int home_open(struct home *home, pid_t pid, pid_t tid);
void home_close(struct home *home);

/* Reads the ids and `catches_quit` again. */
int home_refresh(struct home *home);
bool home_process_is_gone(const struct home *home);

/* The wall-clock time at which it was forked, or 0. */
int64_t home_start_time(const struct home *home);

/* An O_PATH descriptor for a path below its /tmp, reached through no link, or a negative errno. */
int home_find(const struct home *home, const char *path, struct stat *ret_status);

/* Opens a regular file below its /tmp: -ENOEXEC if it is none, -EPERM if it is another user's. */
int home_open_file(struct home *home, const char *path, struct stat *ret_status);
