#include "collect/jit/home.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "collect/mapped_file.h"
#include "collect/scope.h"

static int resolve(int folder, const char *path, uint64_t flags, uint64_t how_to_resolve)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC | flags, .resolve = how_to_resolve};
	int fd = (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));

	return fd < 0 ? system_error() : fd;
}

/* The last number on a line of /proc/PID/status, among the first `limit`. */
static uint64_t status_number(const struct buffer *status, const char *key, int limit, int base)
{
	const char *at = strstr(buffer_text(status), key);
	uint64_t number = 0;
	char *end;

	for (at = at ? at + strlen(key) : ""; *at == '\t' && limit-- > 0; at = end)
		number = strtoull(at + 1, &end, base);
	return number;
}

int home_refresh(struct home *home)
{
	AUTO(buffer_release) struct buffer status = {0};
	int result = io_read_file(&status, MIB, "/proc/%d/status", home->pid);

	if (result < 0 || home_process_is_gone(home))
		return result ?: -ESRCH;
	home->uid = status_number(&status, "\nUid:", 2, 10);
	home->gid = status_number(&status, "\nGid:", 2, 10);
	home->own_pid = (pid_t)status_number(&status, "\nNStgid:", INT32_MAX, 10) ?: home->pid;
	home->catches_quit = status_number(&status, "\nSigCgt:", 1, 16) >> (SIGQUIT - 1) & 1;
	return 0;
}

static int open_tmp(pid_t tid)
{
	AUTO_CLOSE int root = -1;
	char path[32];

	(void)snprintf(path, sizeof(path), "/proc/%d/root", tid);
	root = open(path, O_PATH | O_CLOEXEC);
	if (root < 0)
		return system_error();
	return resolve(root, "tmp", O_DIRECTORY, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
}

int home_open(struct home *home, pid_t pid, pid_t tid)
{
	int result;

	*home = (struct home){.pid = pid, .tid = pid, .tmp = open_tmp(pid)};
	if (home->tmp < 0) {
		home->tid = tid;
		home->tmp = open_tmp(tid);
	}
	home->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	result = home->tmp < 0 ? home->tmp : home_refresh(home);
	home->first_uid = home->uid;
	if (result < 0)
		home_close(home);
	return result;
}

void home_close(struct home *home)
{
	closep(&home->tmp);
	closep(&home->pidfd);
}

bool home_process_is_gone(const struct home *home)
{
	return poll(&(struct pollfd){.fd = home->pidfd, .events = POLLIN}, 1, 0) > 0;
}

int64_t home_start_time(const struct home *home)
{
	enum {
		FIELDS_FROM_COMM_TO_START_TIME = 20
	};
	int64_t ticks = (int64_t)proc_stat_number(home->pid, FIELDS_FROM_COMM_TO_START_TIME);

	if (!ticks)
		return 0;
	return wall_now() - clock_read(CLOCK_BOOTTIME) +
	       ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

int home_find(const struct home *home, const char *path, struct stat *ret_status)
{
	AUTO_CLOSE int fd =
		resolve(home->tmp, path, O_NOFOLLOW, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);

	if (fd < 0)
		return fd;
	return fstat(fd, ret_status) < 0 ? system_error() : TAKE_FD(fd);
}

static bool may_own(struct home *home, uid_t owner)
{
	return owner == 0 || owner == home->first_uid || owner == home->uid ||
	       (home_refresh(home) == 0 && owner == home->uid);
}

int home_open_file(struct home *home, const char *path, struct stat *ret_status)
{
	AUTO_CLOSE int handle = home_find(home, path, ret_status);
	char link[32];

	if (handle < 0)
		return handle;
	if (!S_ISREG(ret_status->st_mode))
		return -ENOEXEC;
	if (!may_own(home, ret_status->st_uid))
		return -EPERM;
	(void)snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	return open_regular_file(link, ret_status);
}
