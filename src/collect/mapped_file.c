#include "collect/mapped_file.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "base/text.h"

#define DELETED " (deleted)"

void path_forget_deletion(char *path)
{
	if (text_ends_with(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = '\0';
}

int open_regular_file(const char *path, struct stat *ret_status)
{
	AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);
	char link[32];
	int fd;

	if (handle < 0 || fstat(handle, ret_status) < 0)
		return system_error();
	if (!S_ISREG(ret_status->st_mode))
		return -ENOEXEC;
	(void)snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? system_error() : fd;
}

/* Devices are not compared: on btrfs and overlayfs, stat and the mapping report different ones. */
static bool is_same_inode(const struct mapped_file *file, int fd, const struct stat *status)
{
	long generation = 0;

	if (status->st_ino != file->inode)
		return false;
	return !file->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
	       (uint32_t)generation == file->generation;
}

static bool links_to(const char *link, const char *path)
{
	char target[PATH_MAX];
	ssize_t length = readlink(link, target, sizeof(target) - 1);

	target[MAX(length, 0)] = '\0';
	path_forget_deletion(target);
	return text_equal(target, path);
}

/* A link of the process's own also serves where a stacked file system renumbers inodes. */
static int open_checked(const struct mapped_file *file, const char *path, bool is_own_link,
                        struct stat *status)
{
	AUTO_CLOSE int fd = open_regular_file(path, status);

	if (fd < 0)
		return fd;
	if (!is_same_inode(file, fd, status) && !(is_own_link && links_to(path, file->path)))
		return -ESTALE;
	return TAKE_FD(fd);
}

static int open_by_range(const struct mapped_file *file, uint64_t start, uint64_t end,
                         struct stat *status)
{
	char path[96];

	(void)snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, file->tid,
	               start, end);
	return open_checked(file, path, true, status);
}

struct search {
	const struct mapped_file *file;
	uint64_t start, end;
};

static void note_same_file(const struct mapped_file *other, void *context)
{
	struct search *search = context;

	if (other->inode == search->file->inode && text_equal(other->path, search->file->path)) {
		search->start = other->start;
		search->end = other->end;
	}
}

static int open_somehow(const struct mapped_file *file, struct stat *status)
{
	int fd = open_by_range(file, file->start, file->end, status), first_error = fd;
	struct search search = {.file = file};
	char path[PATH_MAX + 32];

	if (fd < 0) {
		(void)snprintf(path, sizeof(path), "/proc/%d/root%s", file->tid, file->path);
		fd = open_checked(file, path, false, status);
	}
	if (fd < 0)
		fd = open_checked(file, file->path, false, status);
	if (fd < 0) {
		(void)snprintf(path, sizeof(path), "/proc/%d/exe", file->tid);
		fd = open_checked(file, path, true, status);
	}
	/* The mapping may have been split or merged since. */
	if (fd < 0 && mapped_files_read(file->tid, note_same_file, &search) > 0 && search.end)
		fd = open_by_range(file, search.start, search.end, status);
	return fd < 0 && fd != -EMFILE ? first_error : fd;
}

int mapped_file_open(const struct mapped_file *file, struct stat *ret_status)
{
	AUTO_CLOSE int fd = open_somehow(file, ret_status);

	if (fd < 0)
		return fd;
	/* A file may merely be dated in the future, or be from before the clock was set back. */
	if (file->mapped_at && timespec_ns(ret_status->st_mtim) > file->mapped_at &&
	    timespec_ns(ret_status->st_mtim) <= wall_now() &&
	    timespec_ns(ret_status->st_ctim) >= timespec_ns(ret_status->st_mtim))
		return -ESTALE;
	return TAKE_FD(fd);
}

int vdso_open(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (!header || fd < 0 ||
	    io_write_all(fd, header,
	                 header->e_shoff + (size_t)header->e_shnum * header->e_shentsize) < 0)
		return -ENOENT;
	return TAKE_FD(fd);
}

int mapped_files_read(pid_t tid, void (*visit)(const struct mapped_file *file, void *context),
                      void *context)
{
	AUTO_FREE char *line = NULL;
	AUTO_FCLOSE FILE *maps = NULL;
	size_t capacity = 0;
	char path[32];
	int count = 0;

	(void)snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	maps = fopen(path, "re");
	if (!maps)
		return system_error();
	while (getline(&line, &capacity, maps) > 0) {
		const char *permissions = strchr(line, ' ');
		struct mapped_file file = {.tid = tid};
		unsigned major, minor;
		int name = 0;

		if (!permissions || strnlen(permissions, 4) < 4 || permissions[3] != 'x' ||
		    sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n",
		           &file.start, &file.end, &file.offset, &major, &minor, &file.inode,
		           &name) != 6)
			continue;
		line[name + strcspn(line + name, "\n")] = '\0';
		path_forget_deletion(line + name);
		file.device = makedev(major, minor);
		file.is_shared = permissions[4] == 's';
		file.path = line + name;
		visit(&file, context);
		count++;
	}
	return count;
}
