#include "base/caller.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"

static bool read_id(const char *variable, unsigned *ret)
{
	const char *text = getenv(variable);
	char *end = NULL;

	*ret = text ? strtoul(text, &end, 10) : 0;
	return text && *text && !*end;
}

/* In or under the working directory, or in a directory that is the caller's own. */
static bool is_callers_place(const char *path, uid_t caller)
{
	AUTO_FREE char *real = realpath(path, NULL);
	AUTO_FREE char *here = realpath(".", NULL);
	const char *directory = real ? dirname(real) : NULL;
	struct stat status;

	if (!directory || !here)
		return false;
	if (text_starts_with(directory, here) && strchr("/", directory[strlen(here)]))
		return true;
	return stat(directory, &status) == 0 && status.st_uid == caller;
}

uid_t caller_uid(void)
{
	unsigned uid;

	return geteuid() == 0 && read_id("SUDO_UID", &uid) ? uid : geteuid();
}

void caller_give(int fd, const char *path)
{
	unsigned uid, gid;

	if (geteuid() == 0 && read_id("SUDO_UID", &uid) && read_id("SUDO_GID", &gid) &&
	    is_callers_place(path, uid))
		(void)!fchownat(fd, "", uid, gid,
		                AT_EMPTY_PATH); /* a file system may have no owners */
}

int caller_create(const char *path, mode_t mode)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd < 0)
		return system_error();
	caller_give(fd, path);
	return fd;
}
