#include "collect/counters/holders.h"

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "collect/counters/sysfs.h"
#include "collect/scope.h"

#define DRM_FOLDER "/dev/dri/"
#define FIRST_INTERVAL_NS (900 * NS_PER_MS)
#define LAST_INTERVAL_NS NS_PER_MINUTE
#define BUDGET_NS (2 * NS_PER_MS)
/* One process may take a thousandth of the time, however many sockets it has. */
#define WAIT_PER_COST 1000

struct update {
	struct holders *holders;
	char proc[PATH_MAX];
	int64_t now, spent;
	pid_t stopped_at;
};

static int64_t cpu_time(void)
{
	return clock_read(CLOCK_THREAD_CPUTIME_ID);
}

/* Links are read and not followed, since a file on a dead mount would hang us. */
static void search_descriptors(struct holder *holder, const char *proc)
{
	char folder[PATH_MAX + 32];
	DIR *fds;

	(void)snprintf(folder, sizeof(folder), "%s/%d/fd", proc, holder->pid);
	fds = opendir(folder);
	if (!fds)
		return;
	for (const struct dirent *entry; (entry = readdir(fds));) {
		char target[32] = "";

		if (*entry->d_name == '.' ||
		    readlinkat(dirfd(fds), entry->d_name, target, sizeof(target) - 1) < 0)
			continue;
		if (text_starts_with(target, DRM_FOLDER))
			(void)ARRAY_PUSH(holder->drm_fds, (int)strtol(entry->d_name, NULL, 10));
		else if (text_equal(target, "/dev/kfd"))
			holder->bypasses |= BYPASS_ROCM;
		else if (text_starts_with(target, "/dev/nvidia") ||
		         text_starts_with(target, "/dev/nvgpu/") ||
		         (text_starts_with(target, "/dev/nvhost-") && strstr(target, "gpu")))
			holder->bypasses |= BYPASS_NVIDIA;
	}
	(void)closedir(fds);
}

static bool is_wanted(const struct holders *holders, pid_t pid)
{
	return pid != getpid() &&
	       (!holders->is_wanted || holders->is_wanted(pid, holders->context));
}

static void search(struct update *update, struct holder *holder)
{
	int64_t began = cpu_time(), cost;

	holder->drm_fds.count = holder->bypasses = 0;
	if (is_wanted(update->holders, holder->pid))
		search_descriptors(holder, update->proc);
	cost = cpu_time() - began;
	if (holder->interval == LAST_INTERVAL_NS)
		update->spent += cost;
	holder->next_search = update->now + MAX(holder->interval, cost * WAIT_PER_COST);
	holder->interval = MIN(2 * holder->interval, LAST_INTERVAL_NS);
}

static bool is_due(struct update *update, const struct holder *holder)
{
	if (update->now < holder->next_search)
		return false;
	if (holder->interval < LAST_INTERVAL_NS)
		return true;
	if (update->spent > BUDGET_NS && !update->stopped_at)
		update->stopped_at = holder->pid;
	return !update->stopped_at && holder->pid >= update->holders->resume_at;
}

static struct holder *find_or_add(struct update *update, pid_t pid)
{
	struct holder *holder = map_get_pointer(&update->holders->by_pid, pid);

	if (holder)
		return holder;
	holder = calloc(1, sizeof(*holder));
	if (!holder || map_put_pointer(&update->holders->by_pid, pid, holder) < 0) {
		free(holder);
		return NULL;
	}
	holder->pid = pid;
	holder->interval = FIRST_INTERVAL_NS;
	return holder;
}

static bool visit(pid_t pid, void *context)
{
	struct update *update = context;
	struct holder *holder = find_or_add(update, pid);

	if (!holder)
		return false;
	holder->listed = update->now;
	if (is_due(update, holder))
		search(update, holder);
	if ((holder->drm_fds.count || holder->bypasses) && is_wanted(update->holders, pid) &&
	    sysfs_text(holder->comm, sizeof(holder->comm), update->proc, "%d/comm", pid))
		(void)ARRAY_PUSH(update->holders->with_gpu, holder);
	return false;
}

static int drop_unlisted(struct map_entry *entry, void *now)
{
	struct holder *holder = entry->pointer;

	if (now && holder->listed == *(const int64_t *)now)
		return 0;
	free(holder->drm_fds.items);
	free(holder);
	return 1;
}

static int compare_pids(const void *a, const void *b)
{
	return COMPARE((*(struct holder *const *)a)->pid, (*(struct holder *const *)b)->pid);
}

void holders_update(struct holders *holders, const char *root, int64_t now)
{
	struct update update = {.holders = holders, .now = now};

	(void)snprintf(update.proc, sizeof(update.proc), "%s/proc", root);
	holders->with_gpu.count = 0;
	(void)proc_visit_ids(update.proc, visit, &update);
	holders->resume_at = update.stopped_at;
	map_remove_if(&holders->by_pid, drop_unlisted, &now);
	ARRAY_SORT(holders->with_gpu, compare_pids);
}

void holders_expect(struct holders *holders, pid_t pid)
{
	struct holder *holder = map_get_pointer(&holders->by_pid, pid);

	if (holder) {
		holder->next_search = 0;
		holder->interval = FIRST_INTERVAL_NS;
	}
}

void holders_release(struct holders *holders)
{
	map_remove_if(&holders->by_pid, drop_unlisted, NULL);
	map_release(&holders->by_pid);
	ARRAY_FREE(holders->with_gpu);
}

struct gpu_device *holder_device(const struct holder *holder, int fd, const char *root,
                                 const struct gpu_devices *devices)
{
	char link[PATH_MAX], target[64] = "";
	struct stat status;
	bool by_number;

	(void)snprintf(link, sizeof(link), "%s/proc/%d/fd/%d", root, holder->pid, fd);
	if (readlink(link, target, sizeof(target) - 1) < 0 || !text_starts_with(target, DRM_FOLDER))
		return NULL;
	/* A container may know a node by another name. Below another root, the link leads out. */
	by_number = !*root && stat(link, &status) == 0 && S_ISCHR(status.st_mode);
	ARRAY_FOREACH(device, devices->all)
		ARRAY_FOREACH(node, device->nodes)
			if (by_number ? node->number == status.st_rdev
			              : text_equal(node->name, text_basename(target)))
				return device;
	return NULL;
}
