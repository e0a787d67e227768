#include "collect/in_root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "collect/mapped_file.h"

static int open_inside(int root, const char *path, int flags)
{
	struct open_how how = {.flags = flags | O_CLOEXEC,
	                       .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};

	if (root < 0)
		return open(path, flags | O_CLOEXEC);
	return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

int in_root_open_file(int root, const char *path, struct stat *ret_status)
{
	AUTO_CLOSE int handle = open_inside(root, path, O_PATH);
	char link[32];

	(void)snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	return handle < 0 ? -ENOENT : open_regular_file(link, ret_status);
}

DIR *in_root_open_folder(int root, const char *path)
{
	AUTO_CLOSE int fd = open_inside(root, path, O_RDONLY | O_DIRECTORY);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (folder)
		(void)TAKE_FD(fd);
	return folder;
}
