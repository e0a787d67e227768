#include "collect/events/tracepoints.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "collect/counters/sysfs.h"

static int mount_privately(void)
{
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	int mount = -1;

	if (context >= 0 && syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		mount = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	return mount < 0 ? -errno : mount;
}

static bool is_readable(const struct tracepoints *tracepoints)
{
	AUTO(buffer_release) struct buffer path = {0};
	AUTO_CLOSE int fd = -1;

	buffer_printf(&path, "%s/header_page", buffer_text(&tracepoints->folder));
	fd = open(buffer_text(&path), O_RDONLY | O_CLOEXEC);
	return fd >= 0;
}

int tracepoints_open(struct tracepoints *ret, const char *root, struct error *err)
{
	static const char *const places[] = {"tracing", "debug/tracing"};
	int mount;

	*ret = (struct tracepoints){0};
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		buffer_printf(&ret->folder, "%s/sys/kernel/%s/events", root, places[i]);
		if (is_readable(ret))
			return 0;
		buffer_truncate(&ret->folder, 0);
	}
	mount = *root ? -ENODEV : mount_privately();
	if (mount == -ENODEV)
		return error_set(
			err, -ENOENT,
			"this kernel has no tracepoints: use one with CONFIG_EVENT_TRACING");
	if (mount < 0)
		return error_set(err, -EPERM,
		                 "no permission to look up tracepoints: run with sudo; in a "
		                 "container, also mount /sys/kernel/tracing");
	ret->mount = mount;
	buffer_printf(&ret->folder, "/proc/self/fd/%d/events", mount);
	return 0;
}

void tracepoints_close(struct tracepoints *tracepoints)
{
	if (tracepoints->mount)
		(void)close(TAKE(tracepoints->mount, 0));
	buffer_release(&tracepoints->folder);
}

/* "sched:sched_switch" has its number in sched/sched_switch/id. */
static bool id_file(char *ret, size_t size, const char *name)
{
	const char *colon = strchr(name, ':');

	if (!colon || colon == name || !colon[1] || strpbrk(name, "/."))
		return false;
	(void)snprintf(ret, size, "%.*s/%s/id", (int)(colon - name), name, colon + 1);
	return true;
}

bool tracepoints_find(const struct tracepoints *tracepoints, const char *name, uint64_t *ret_id)
{
	char file[512];
	int64_t id;

	if (!id_file(file, sizeof(file), name) ||
	    !sysfs_number(&id, buffer_text(&tracepoints->folder), "%s", file))
		return false;
	*ret_id = id;
	return true;
}

void tracepoints_match(const struct tracepoints *tracepoints, const char *pattern,
                       struct buffer *names)
{
	AUTO(globfree) glob_t paths = {0};
	char file[512];

	if (id_file(file, sizeof(file), pattern))
		paths = sysfs_list(buffer_text(&tracepoints->folder), file);
	PATHS_FOREACH(path, paths) {
		char *name = *path + tracepoints->folder.size + 1;

		*strrchr(name, '/') = '\0';
		name[strcspn(name, "/")] = ':';
		buffer_append(names, name, strlen(name) + 1);
	}
}
