#include <sys/syscall.h>

#include "base/cleanup.h"
#include "collect/events/reasons.h"

static int try_open(struct perf_event_attr *attr, struct event_target target)
{
	int fd = (int)syscall(SYS_perf_event_open, attr, target.pid, target.cpu, target.group_fd,
	                      target.flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static bool opens_alone(struct perf_event_attr attr, struct event_target target)
{
	AUTO_CLOSE int fd = -1;

	attr.disabled = true;
	target.group_fd = -1;
	fd = try_open(&attr, target);
	return fd >= 0;
}

int event_open(struct event *event, const char *root, struct event_part *part,
               struct event_target target, struct error *err)
{
	int fd = try_open(&part->attr, target);

	/* Some PMUs, such as Apple's, refuse an event that would count guests too. */
	if (fd == -EOPNOTSUPP && part->is_core && !part->attr.exclude_host) {
		part->attr.exclude_guest = true;
		fd = try_open(&part->attr, target);
	}
	if (fd >= 0)
		return fd;
	if (fd != -ESRCH && target.group_fd >= 0 && opens_alone(part->attr, target))
		return event_fail(event, CAUSE_GROUP, err,
		                  "this CPU cannot count it at once with the events before it in "
		                  "its group: split the group");
	if (target.flags & PERF_FLAG_PID_CGROUP &&
	    opens_alone(part->attr, (struct event_target){.pid = -1, .cpu = target.cpu}))
		return event_fail(
			event, CAUSE_KERNEL, err,
			"this kernel cannot count by that cgroup, which takes "
			"CONFIG_CGROUP_PERF and no perf_event hierarchy in cgroup v1: use --pid");
	return explain_refusal(event, root, part, target, -fd, err);
}
