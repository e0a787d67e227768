/* Getting hold of the file behind another process's mapping, whatever became of its path. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* An executable mapping, as the kernel reported it. */
struct mapped_file {
	pid_t tid; /* a thread of the process; its first may be gone */
	uint64_t start, end, offset;
	uint64_t device, inode;
	uint64_t generation; /* of the inode; 0 when unknown */
	int64_t mapped_at;   /* wall clock; 0 for a mapping that is older than the profiler */
	bool is_shared;
	const char *path; /* without " (deleted)" */
};

/* A descriptor for reading, or a negative errno. It never opens anything but a regular file. */
int mapped_file_open(const struct mapped_file *file, struct stat *ret_status);

/* Opens a regular file for reading, without side effects if the path is a FIFO or a device. */
int open_regular_file(const char *path, struct stat *ret_status);

/* The kernel gives every 64-bit process the same vDSO, so this copies our own. */
int vdso_open(void);

/* Calls `visit` for each executable mapping in /proc/TID/maps. Returns their count, or an errno. */
int mapped_files_read(pid_t tid, void (*visit)(const struct mapped_file *file, void *context),
                      void *context);

/* Cuts " (deleted)" off. */
void path_forget_deletion(char *path);
