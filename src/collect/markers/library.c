#include "collect/markers/library.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "base/io.h"

#define FILE_NAME "libflamewell-markers.so"

/* In a file that the build makes. */
extern const char markers_library[], markers_library_end[];

static size_t library_size(void)
{
	return (uintptr_t)markers_library_end - (uintptr_t)markers_library;
}

/* FNV-1a. It only keeps the copies of different builds apart. */
static uint64_t library_digest(void)
{
	uint64_t digest = 0xcbf29ce484222325;

	for (size_t i = 0; i < library_size(); i++)
		digest = (digest ^ (unsigned char)markers_library[i]) * 0x100000001b3;
	return digest;
}

/* Whoever could change the folder would run code in the job. */
static int open_own_folder(const char *path)
{
	AUTO_CLOSE int folder = -1;
	struct stat status;

	(void)mkdir(path, 0700);
	folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder < 0 || fstat(folder, &status) < 0 || status.st_uid != geteuid() ||
	    (status.st_mode & (S_IWGRP | S_IWOTH)) || fchmod(folder, 0755) < 0)
		return -1;
	return TAKE_FD(folder);
}

/* It is touched, so that those who clean temporary folders leave it. */
static bool has_library(int folder)
{
	AUTO_CLOSE int fd = openat(folder, FILE_NAME, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	AUTO(buffer_release) struct buffer bytes = {0};

	return fd >= 0 && io_read_all(fd, library_size() + 1, &bytes) == 0 &&
	       bytes.size == library_size() &&
	       memcmp(bytes.data, markers_library, bytes.size) == 0 && futimens(fd, NULL) == 0;
}

/* The ranks of an MPI job all come here at once. */
static bool write_library(int folder)
{
	AUTO_CLOSE int fd = -1;
	char draft[32];

	(void)snprintf(draft, sizeof(draft), "new-%d", getpid());
	fd = openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd >= 0 && io_write_all(fd, markers_library, library_size()) == 0 &&
	    fchmod(fd, 0755) == 0 && renameat(folder, draft, folder, FILE_NAME) == 0)
		return true;
	(void)unlinkat(folder, draft, 0);
	return false;
}

static bool provide_in(const char *parent, struct buffer *path)
{
	AUTO_CLOSE int folder = -1;
	struct statvfs system;

	/* The lists in which a job gets the path are split at these. */
	if (!parent || *parent != '/' || strpbrk(parent, ": ") || statvfs(parent, &system) < 0 ||
	    (system.f_flag & ST_NOEXEC))
		return false;
	buffer_truncate(path, 0);
	buffer_printf(path, "%s/flamewell-%u-%016" PRIx64, parent, geteuid(), library_digest());
	folder = open_own_folder(buffer_text(path));
	buffer_puts(path, "/" FILE_NAME);
	return folder >= 0 && !path->failed && (has_library(folder) || write_library(folder));
}

int markers_library_provide(struct buffer *ret_path, struct error *err)
{
	/* $TMPDIR is often closed to other users, whom the job may become. */
	const char *const parents[] = {"/tmp", "/var/tmp", "/dev/shm", getenv("TMPDIR")};

	for (size_t i = 0; i < COUNT_OF(parents); i++)
		if (provide_in(parents[i], ret_path))
			return 0;
	return error_set(
		err, -EACCES,
		"--markers needs a place for its library, but /tmp, /var/tmp and /dev/shm "
		"are read-only, full or mounted noexec: set TMPDIR to a folder that is not");
}
