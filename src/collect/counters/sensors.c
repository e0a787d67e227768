#include "collect/counters/sensors.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "collect/counters/sysfs.h"

#define MEGAHERTZ 1e6
#define PMU_RETRY_NS (30 * NS_PER_SECOND)
/* xe's events cost power, so they are open only while the GPU would hardly idle anyway. */
#define XE_OPEN_WHEN_ACTIVE (90 * SHARE_PERCENT)
#define XE_CLOSE_BELOW_BUSY (50 * SHARE_PERCENT)
#define INA3221_CHANNELS 3
#define TEGRA_ZONE_OFF (-256000)

struct round {
	struct gpu_device *device;
	const char *root;
	int64_t now;
	struct gpu_readings *out;
};

static void add(const struct round *round, enum metric metric, const char *part, double value)
{
	if (value > -0x1p62 && value < 0x1p62)
		(void)readings_add(round->out, metric, round->device->name, part,
		                   (int64_t)(value + (value < 0 ? -0.5 : 0.5)));
}

/* Reads the first file below the device that matches. */
static void add_file(const struct round *round, enum metric metric, const char *part,
                     const char *pattern, double factor)
{
	AUTO(globfree) glob_t files = sysfs_list(round->device->folder, pattern);
	int64_t value;

	if (files.gl_pathc && sysfs_number(&value, "", "%s", files.gl_pathv[0]))
		add(round, metric, part, (double)value * factor);
}

/* How fast a file has counted up since it was last read, per second; negative if unknown. */
static double rate_of(const struct round *round, const char *path)
{
	struct gpu_total fresh = {hash_bytes(path, strlen(path)), 0, round->now};

	if (!sysfs_number(&fresh.value, "", "%s", path))
		return -1;
	ARRAY_FOREACH(total, round->device->totals) {
		struct gpu_total before = *total;

		if (total->path_hash != fresh.path_hash)
			continue;
		*total = fresh;
		return fresh.time > before.time
		               ? (double)(fresh.value - before.value) * NS_PER_SECOND /
		                         (double)(fresh.time - before.time)
		               : -1;
	}
	(void)ARRAY_PUSH(round->device->totals, fresh);
	return -1;
}

static void add_active(const struct round *round, const char *part, const char *idle_ms_path)
{
	double idle = rate_of(round, idle_ms_path);

	if (idle >= 0)
		add(round, METRIC_ACTIVE, part, (double)share_from(1000 - idle, 1000));
}

/* `path` is such as ".../temp1_input". */
static void read_hwmon_file(const struct round *round, const char *path)
{
	const char *file = text_basename(path);
	int stem = (int)strcspn(file, "_");
	char label[PART_NAME_SIZE];
	struct gpu_reading like = {.metric = METRIC_POWER};
	int64_t value;
	double rate;

	if (!sysfs_text(label, sizeof(label), "", "%.*s_label", (int)(file - path) + stem, path))
		(void)snprintf(label, sizeof(label), "%.*s", stem, file);
	text_copy(like.gpu, sizeof(like.gpu), round->device->name);
	text_copy(like.part, sizeof(like.part), label);
	if (text_starts_with(file, "temp") || text_starts_with(file, "freq")) {
		if (sysfs_number(&value, "", "%s", path))
			add(round, *file == 't' ? METRIC_TEMPERATURE : METRIC_CLOCK, label,
			    (double)value);
	} else if (readings_find(round->out, &like)) {
		return; /* the average came first, and stands for the instant too */
	} else if (text_starts_with(file, "power") && sysfs_number(&value, "", "%s", path)) {
		add(round, METRIC_POWER, label, (double)value / 1000);
	} else if (text_starts_with(file, "energy") && (rate = rate_of(round, path)) >= 0) {
		add(round, METRIC_POWER, label, rate / 1000);
	}
}

static void read_hwmon(const struct round *round)
{
	AUTO(globfree)
	glob_t files = sysfs_list(round->device->folder, "hwmon/hwmon*/[tfpe]*_[ai]*");

	PATHS_FOREACH(path, files)
		if (text_ends_with(*path, "_input") || text_ends_with(*path, "_average"))
			read_hwmon_file(round, *path);
}

static void read_amdgpu(const struct round *round)
{
	add_file(round, METRIC_BUSY, "", "gpu_busy_percent", SHARE_PERCENT);
	add_file(round, METRIC_MEMORY_BUSY, "", "mem_busy_percent", SHARE_PERCENT);
	add_file(round, METRIC_MEMORY_USED, "vram", "mem_info_vram_used", 1);
	add_file(round, METRIC_MEMORY_TOTAL, "vram", "mem_info_vram_total", 1);
	add_file(round, METRIC_MEMORY_USED, "gtt", "mem_info_gtt_used", 1);
	add_file(round, METRIC_MEMORY_TOTAL, "gtt", "mem_info_gtt_total", 1);
}

static void read_i915(const struct round *round)
{
	struct gpu_device *device = round->device;
	AUTO(globfree) glob_t idle = sysfs_list(device->folder, "drm/card*/power/rc6_residency_ms");

	add_file(round, METRIC_CLOCK, "gt0", "drm/card*/gt_act_freq_mhz", MEGAHERTZ);
	if (idle.gl_pathc && !device->pmu.engines.count)
		add_active(round, "gt0", idle.gl_pathv[0]);
}

static void read_xe(const struct round *round)
{
	AUTO(globfree) glob_t gts = sysfs_list(round->device->folder, "tile*/gt[0-9]*");

	PATHS_FOREACH(gt, gts) {
		AUTO(globfree) glob_t idle = sysfs_list(*gt, "gtidle/idle_residency_ms");
		int64_t clock;

		if (sysfs_number(&clock, *gt, "freq0/act_freq"))
			add(round, METRIC_CLOCK, text_basename(*gt), (double)clock * MEGAHERTZ);
		/* While our events keep it from idling, this would measure us. */
		if (idle.gl_pathc && round->device->pmu.engines.count)
			(void)rate_of(round, idle.gl_pathv[0]);
		else if (idle.gl_pathc)
			add_active(round, text_basename(*gt), idle.gl_pathv[0]);
	}
}

static void read_tegra(const struct round *round)
{
	AUTO(globfree) glob_t zones = sysfs_list(round->root, "sys/class/thermal/thermal_zone*");

	add_file(round, METRIC_BUSY, "", "load", SHARE_WHOLE / 1000.0);
	PATHS_FOREACH(zone, zones) {
		char type[PART_NAME_SIZE];
		int64_t temperature;

		(void)sysfs_text(type, sizeof(type), *zone, "type");
		if (strncasecmp(type, "gpu", strlen("gpu")) == 0 &&
		    sysfs_number(&temperature, *zone, "temp") && temperature != TEGRA_ZONE_OFF)
			add(round, METRIC_TEMPERATURE, type, (double)temperature);
	}
}

static void open_or_close_pmu(const struct round *round, int64_t busy)
{
	struct gpu_device *device = round->device;
	struct gpu_pmu *pmu = &device->pmu;
	bool is_xe = device_driver_is(device, "xe");
	bool may_open = !pmu->engines.count && round->now >= pmu->next_try;

	if (pmu->engines.count && is_xe && busy < XE_CLOSE_BELOW_BUSY)
		pmu_close(pmu);
	else if (may_open && device_driver_is(device, "i915"))
		pmu_open_i915(pmu, round->root, device->name);
	else if (may_open && is_xe &&
	         readings_highest(round->out, METRIC_ACTIVE, device->name) >= XE_OPEN_WHEN_ACTIVE)
		pmu_open_xe(pmu, round->root, device->name);
	else
		return;
	pmu->next_try = round->now + PMU_RETRY_NS;
}

static void ask_driver(const struct round *round)
{
	const struct gpu_device *device = round->device;

	if (device_driver_is(device, "amdgpu"))
		read_amdgpu(round);
	else if (device_driver_is(device, "i915"))
		read_i915(round);
	else if (device_driver_is(device, "xe"))
		read_xe(round);
	else if (device->is_tegra)
		read_tegra(round);
	add_file(round, METRIC_CLOCK, "core", "devfreq/*/cur_freq", 1);
	read_hwmon(round);
}

void sensors_read(struct gpu_device *device, const char *root, int64_t now,
                  struct gpu_readings *out)
{
	struct round round = {device, root, now, out};
	int64_t busy = pmu_read(&device->pmu, device->name, out);

	if (busy >= 0)
		add(&round, METRIC_BUSY, "", (double)busy);
	else if (device->is_asleep && (device->is_tegra || device_driver_is(device, "amdgpu") ||
	                               device_driver_is(device, "nvidia")))
		add(&round, METRIC_BUSY, "", 0); /* or its mean would be of the waking time alone */
	if (device->may_ask)
		ask_driver(&round);
	open_or_close_pmu(&round, busy);
}

void sensors_read_rails(const char *root, struct gpu_readings *out)
{
	AUTO(globfree) glob_t monitors = sysfs_list(root, "sys/class/hwmon/hwmon*");

	PATHS_FOREACH(monitor, monitors) {
		char name[PART_NAME_SIZE], rail[PART_NAME_SIZE];

		(void)sysfs_text(name, sizeof(name), *monitor, "name");
		for (int i = 1; text_equal(name, "ina3221") && i <= INA3221_CHANNELS; i++) {
			int64_t millivolts, milliamps, product;

			if (sysfs_text(rail, sizeof(rail), *monitor, "in%d_label", i) &&
			    !text_equal(rail, "NC") &&
			    sysfs_number(&millivolts, *monitor, "in%d_input", i) &&
			    sysfs_number(&milliamps, *monitor, "curr%d_input", i) &&
			    !__builtin_mul_overflow(millivolts, milliamps, &product))
				(void)readings_add(out, METRIC_RAIL_POWER, "", rail,
				                   product / 1000);
		}
	}
}
