#include "collect/counters/devices.h"

#include <limits.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "collect/counters/sysfs.h"

#define IDLE_BELOW SHARE_PERCENT
/* A timer this short runs out between two rounds. */
#define HARMLESS_DELAY_MS 500
/* The kernel rounds long timers up to a whole second, and suspending takes a moment. */
#define REST_MARGIN_NS (2 * NS_PER_SECOND)
/* NVIDIA's driver runs an idle timer of its own, which sysfs does not show. */
#define NVIDIA_DELAY_MS 30000

static bool is_one_of(const char *name, const char *const *names)
{
	while (*names && !text_equal(name, *names))
		names++;
	return *names;
}

static bool resolve(const char *folder, const char *link, char ret[PATH_MAX])
{
	char path[2 * PATH_MAX];

	(void)snprintf(path, sizeof(path), "%s/%s", folder, link);
	return realpath(path, ret);
}

static struct gpu_device *find_or_add(struct gpu_devices *devices, const char *entry,
                                      const char *link)
{
	struct gpu_device fresh = {.is_present = true};
	char folder[PATH_MAX], driver[PATH_MAX];

	if (!resolve(entry, link, folder) || !resolve(folder, "driver", driver))
		return NULL;
	text_copy(fresh.name, sizeof(fresh.name), text_basename(folder));
	text_copy(fresh.driver, sizeof(fresh.driver), text_basename(driver));
	ARRAY_FOREACH(device, devices->all) {
		if (text_equal(device->folder, folder) && device_driver_is(device, fresh.driver)) {
			device->is_present = true;
			return device;
		}
	}
	fresh.folder = strdup(folder);
	if (!fresh.folder || ARRAY_PUSH(devices->all, fresh) < 0) {
		free(fresh.folder);
		return NULL;
	}
	return &ARRAY_LAST(devices->all);
}

static void list_nodes(struct gpu_device *device)
{
	AUTO(globfree) glob_t nodes = sysfs_list(device->folder, "drm/*");

	device->nodes.count = 0;
	PATHS_FOREACH(path, nodes) {
		struct gpu_node node = {0};
		char text[32], *minor;

		if (!sysfs_text(text, sizeof(text), *path, "dev") || !(minor = strchr(text, ':')))
			continue;
		node.number = makedev(strtoul(text, NULL, 10), strtoul(minor + 1, NULL, 10));
		text_copy(node.name, sizeof(node.name), text_basename(*path));
		(void)ARRAY_PUSH(device->nodes, node);
	}
}

static void find_tegra(struct gpu_devices *devices, const char *root)
{
	static const char *const names[] = {"gpu", "gv11b", "gp10b", "ga10b", NULL};
	AUTO(globfree) glob_t entries = sysfs_list(root, "sys/class/devfreq/*");

	PATHS_FOREACH(entry, entries) {
		char name[PART_NAME_SIZE], load[PATH_MAX];
		struct gpu_device *device;

		(void)sysfs_text(name, sizeof(name), *entry, "device/of_node/name");
		if (is_one_of(name, names) && resolve(*entry, "device/load", load) &&
		    (device = find_or_add(devices, *entry, "device")))
			device->is_tegra = true;
	}
}

static void device_release(struct gpu_device *device)
{
	pmu_close(&device->pmu);
	free(device->folder);
	free(device->nodes.items);
	free(device->totals.items);
}

void devices_find(struct gpu_devices *devices, const char *root)
{
	/* A display controller, such as a server's console, has no render node. */
	AUTO(globfree) glob_t drm = sysfs_list(root, "sys/class/drm/renderD*");
	AUTO(globfree) glob_t nvidia = sysfs_list(root, "sys/bus/pci/drivers/nvidia/*:*");
	size_t kept = 0;

	ARRAY_FOREACH(device, devices->all)
		device->is_present = false;
	PATHS_FOREACH(node, drm)
		(void)find_or_add(devices, *node, "device");
	PATHS_FOREACH(entry, nvidia)
		(void)find_or_add(devices, *entry, ".");
	find_tegra(devices, root);
	ARRAY_FOREACH(device, devices->all) {
		if (device->is_present) {
			list_nodes(device);
			devices->all.items[kept++] = *device;
		} else {
			device_release(device);
		}
	}
	devices->all.count = kept;
}

void devices_release(struct gpu_devices *devices)
{
	ARRAY_FOREACH(device, devices->all)
		device_release(device);
	ARRAY_FREE(devices->all);
}

bool device_driver_is(const struct gpu_device *device, const char *driver)
{
	return text_equal(device->driver, driver);
}

void device_begin_round(struct gpu_device *device, int64_t now, struct gpu_readings *out)
{
	char status[16];

	(void)sysfs_text(status, sizeof(status), device->folder, "power/runtime_status");
	device->is_asleep = text_starts_with(status, "suspend") || text_equal(status, "resuming");
	if (device->is_asleep) {
		device->rests_until = 0;
		device->totals.count = 0;
	}
	device->may_ask = !device->is_asleep && now >= device->rests_until;
	(void)readings_add(out, METRIC_AWAKE, device->name, "", !device->is_asleep);
}

bool device_fdinfo_allowed(const struct gpu_device *device)
{
	/* These answer from memory. xe resumes the device to read its clock, and others might. */
	static const char *const passive[] = {"amdgpu", "i915",    "panfrost", "panthor", "v3d",
	                                      "msm",    "msm_dpu", "msm_mdp",  "adreno",  NULL};

	return device->may_ask || is_one_of(device->driver, passive);
}

/* How long it must be left alone to suspend; 0 if our rounds make no difference to that. */
static int64_t rest_needed(const struct gpu_device *device)
{
	int64_t delay = device_driver_is(device, "nvidia") ? NVIDIA_DELAY_MS : 0;
	char control[8], status[16];

	(void)sysfs_text(control, sizeof(control), device->folder, "power/control");
	(void)sysfs_text(status, sizeof(status), device->folder, "power/runtime_status");
	if (!delay)
		(void)sysfs_number(&delay, device->folder, "power/autosuspend_delay_ms");
	if (!text_equal(control, "auto") || text_equal(status, "unsupported") ||
	    delay <= HARMLESS_DELAY_MS)
		return 0;
	return MIN(delay, INT32_MAX) * NS_PER_MS + REST_MARGIN_NS;
}

void device_end_round(struct gpu_device *device, int64_t now, const struct gpu_readings *round)
{
	static const enum metric signs[] = {METRIC_BUSY, METRIC_ACTIVE, METRIC_PROCESS_BUSY};
	int64_t use = -1;

	for (size_t i = 0; i < COUNT_OF(signs); i++)
		use = MAX(use, readings_highest(round, signs[i], device->name));
	/* A share takes two readings, so the first is followed by another at once. */
	if (use >= IDLE_BELOW || (use < 0 && device->totals.count && !device->rests_until))
		device->rests_until = now;
	else if (device->may_ask)
		device->rests_until = now + rest_needed(device);
}
