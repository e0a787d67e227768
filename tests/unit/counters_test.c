/* The meter, on trees that are laid out as each driver's source writes them. */
#include "unit.h"

#include <ftw.h>
#include <limits.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "collect/counters/fdinfo.h"
#include "collect/counters/meter.h"

#define PCI "0000:03:00.0"
#define ABSENT INT64_MIN
#define HEAD "pos:\t0\nflags:\t02100002\nmnt_id:\t26\nino:\t1073\n"

static char root[64], device[128];
static const char *gpu;
static struct gpu_meter meter;
static struct gpu_readings readings;
static int64_t now;

/* A path below the root, or below the device if it starts with "./". Its folders are made. */
static const char *place(const char *name)
{
	static char path[PATH_MAX];

	(void)snprintf(path, sizeof(path), "%s/%s", *name == '.' ? device : root, name);
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		(void)mkdir(path, 0755);
	}
	return path;
}

static void put(const char *name, const char *text)
{
	AUTO_FCLOSE FILE *file = fopen(place(name), "w");

	assert_non_null(file);
	assert_true(fprintf(file, "%s\n", text) > 0);
}

static void link_to(const char *name, const char *target)
{
	(void)unlink(place(name));
	assert_int_equal(symlink(target, place(name)), 0);
}

static void add_device(const char *name, const char *driver)
{
	char folder[64], target[PATH_MAX];

	gpu = name;
	(void)snprintf(device, sizeof(device), "%s/sys/devices/%s", root, name);
	(void)snprintf(folder, sizeof(folder), "sys/drivers/%s/", driver);
	text_copy(target, sizeof(target), place(folder));
	link_to("./driver", target);
	put("./power/runtime_status", "active");
	put("./power/control", "on");
}

static void add_drm(const char *name, const char *driver)
{
	add_device(name, driver);
	put("./drm/card0/dev", "226:0");
	put("./drm/renderD128/dev", "226:128");
	link_to("sys/class/drm/renderD128/device", device);
}

static void hold(int pid, const char *comm, int fd, const char *fdinfo)
{
	char name[64];

	(void)snprintf(name, sizeof(name), "proc/%d/comm", pid);
	put(name, comm);
	(void)snprintf(name, sizeof(name), "proc/%d/fd/%d", pid, fd);
	link_to(name, "/dev/dri/renderD128");
	(void)snprintf(name, sizeof(name), "proc/%d/fdinfo/%d", pid, fd);
	put(name, fdinfo);
}

static void next_second(void)
{
	now += NS_PER_SECOND;
	meter_read(&meter, now, &readings);
}

static int64_t value(enum metric metric, const char *part, pid_t pid)
{
	struct gpu_reading like = {.metric = metric, .pid = pid};
	const struct gpu_reading *found;

	text_copy(like.gpu, sizeof(like.gpu), metric == METRIC_RAIL_POWER ? "" : gpu);
	text_copy(like.part, sizeof(like.part), part);
	found = readings_find(&readings, &like);
	return found ? found->value : ABSENT;
}

#define assert_device(metric, part, expected) assert_int_equal(value(metric, part, 0), expected)
#define assert_busy(pid, engine, expected)                                                         \
	assert_int_equal(value(METRIC_PROCESS_BUSY, engine, pid), expected)
#define assert_memory(pid, region, expected)                                                       \
	assert_int_equal(value(METRIC_PROCESS_MEMORY, region, pid), expected)

static int set_up(void **state)
{
	(void)state;
	text_copy(root, sizeof(root), "/tmp/flamewell-[gpu]-XXXXXX");
	meter = (struct gpu_meter){.root = root};
	return mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

static int tear_down(void **state)
{
	(void)state;
	meter_release(&meter);
	ARRAY_FREE(readings.all);
	return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static int watch_opens(const char *name)
{
	int fd = inotify_init1(IN_NONBLOCK);

	assert_true(inotify_add_watch(fd, place(name), IN_OPEN) >= 0);
	return fd;
}

static bool was_opened(int watch)
{
	char events[4096];

	return read(watch, events, sizeof(events)) > 0;
}

TEST(amdgpu_device)
{
	add_drm(PCI, "amdgpu");
	put("./gpu_busy_percent", "37");
	put("./mem_busy_percent", "5");
	put("./mem_info_vram_used", "1073741824");
	put("./mem_info_vram_total", "17163091968");
	put("./hwmon/hwmon2/freq1_input", "2450000000");
	put("./hwmon/hwmon2/freq1_label", "sclk");
	put("./hwmon/hwmon2/temp2_input", "61000");
	put("./hwmon/hwmon2/temp2_label", "junction");
	put("./hwmon/hwmon2/temp2_crit", "110000");
	put("./hwmon/hwmon2/fan1_input", "900");
	put("./hwmon/hwmon2/power1_average", "212000000");
	put("./hwmon/hwmon2/power1_label", "PPT");
	next_second();
	assert_device(METRIC_BUSY, "", 3700);
	assert_device(METRIC_MEMORY_BUSY, "", 500);
	assert_device(METRIC_MEMORY_USED, "vram", GIB);
	assert_device(METRIC_MEMORY_TOTAL, "vram", 17163091968);
	assert_device(METRIC_CLOCK, "sclk", 2450000000);
	assert_device(METRIC_TEMPERATURE, "junction", 61000);
	assert_device(METRIC_POWER, "PPT", 212000);
	put("./hwmon/hwmon2/power1_input", "230000000"); /* since 6.6 */
	next_second();
	assert_device(METRIC_POWER, "PPT", 212000);
	assert_int_equal(readings.all.count, 8);
}

#define AMDGPU_6_1(id)                                                                             \
	HEAD "pasid:\t32771\ndrm-driver:\tamdgpu\ndrm-pdev:\t" PCI "\ndrm-client-id:\t" #id "\n"   \
	     "drm-memory-vram:\t2048 KiB\ndrm-memory-gtt: \t64 KiB\ndrm-memory-cpu: \t0 KiB\n"

TEST(a_client_counts_once_and_may_step_back)
{
	static const struct {
		const char *fdinfo;
		int64_t gfx, dma;
	} seconds[] = {
		{AMDGPU_6_1(7) "drm-engine-gfx:\t9000000000 ns", ABSENT, ABSENT},
		{AMDGPU_6_1(7) "drm-engine-gfx:\t9250000000 ns", 2500, ABSENT},
		{AMDGPU_6_1(7) "drm-engine-gfx:\t9100000000 ns", 0, ABSENT},
		{AMDGPU_6_1(7) "drm-engine-gfx:\t9350000000 ns\ndrm-engine-dma:\t5000000 ns", 1000,
	         50},
		{AMDGPU_6_1(7) "drm-engine-gfx:\t11000000000 ns", SHARE_WHOLE, ABSENT},
	};

	add_drm(PCI, "amdgpu");
	for (size_t i = 0; i < COUNT_OF(seconds); i++) {
		hold(9000001, "systemd-logind", 3, seconds[i].fdinfo);
		hold(9000002, "game", 4, seconds[i].fdinfo);
		hold(9000002, "game", 5, seconds[i].fdinfo);
		hold(9000002, "game", 6, AMDGPU_6_1(8));
		hold(9000003, "child", 4, seconds[i].fdinfo);
		next_second();
		assert_busy(9000002, "gfx", seconds[i].gfx);
		assert_busy(9000002, "dma", seconds[i].dma);
		assert_memory(9000002, "vram", 4 * MIB);
		assert_memory(9000002, "gtt", 128 * KIB);
		ARRAY_FOREACH(reading, readings.all)
			assert_true(reading->pid == 0 || reading->pid == 9000002);
	}
}

#define STATS(region)                                                                              \
	"drm-total-" region ":\t9 MiB\ndrm-shared-" region ":\t0\ndrm-active-" region ":\t4 KiB\n" \
	"drm-resident-" region ":\t6 MiB\ndrm-purgeable-" region ":\t0\n"

/* In each case the engine was half busy for a second, and 6 MiB are resident. */
TEST(fdinfo_of_each_driver)
{
	static const struct {
		const char *engine, *region, *common, *before, *after;
	} cases[] = {
		{"gfx", "vram",
	         "drm-driver:\tamdgpu\npasid:\t5\ndrm-memory-vram:\t6144 KiB\n"
	         "amd-evicted-vram:\t7 KiB\ndrm-shared-vram:\t8 KiB\n",
	         "drm-engine-gfx:\t1 ns", "drm-engine-gfx:\t500000001 ns"},
		{"compute", "gtt",
	         "drm-driver:\tamdgpu\n" STATS("gtt") "drm-memory-gtt: \t9216 KiB\n", "",
	         "drm-engine-compute:\t500000000 ns"},
		{"video", "system0", "drm-driver:\ti915\n" STATS("system0"),
	         "drm-engine-video:\t0 ns\ndrm-engine-capacity-video:\t2",
	         "drm-engine-video:\t1000000000 ns\ndrm-engine-capacity-video:\t2\n"
	         "drm-engine-video-enhance:\t0 ns"},
		{"ccs", "vram0", "drm-driver:\txe\n" STATS("vram0") "drm-engine-capacity-ccs:\t4\n",
	         "drm-cycles-ccs:\t100\ndrm-total-cycles-ccs:\t7000",
	         "drm-cycles-ccs:\t2100\ndrm-total-cycles-ccs:\t8000"},
		{"fragment", "memory",
	         "drm-driver:\tpanfrost\n" STATS("memory") "drm-maxfreq-fragment:\t799999987 Hz\n",
	         "drm-engine-fragment:\t0 ns\ndrm-cycles-fragment:\t0",
	         "drm-engine-fragment:\t500000000 ns\ndrm-cycles-fragment:\t77"},
		{"gpu", "memory", "drm-driver:\tmsm\n" STATS("memory"),
	         "drm-engine-gpu:\t0 ns\ndrm-cycles-gpu:\t0\ndrm-maxfreq-gpu:\t800000000 Hz",
	         "drm-engine-gpu:\t500000000 ns\ndrm-cycles-gpu:\t5\ndrm-maxfreq-gpu:\t800000000 "
	         "Hz"},
		{"bin", "memory", "drm-driver:\tv3d\n" STATS("memory"),
	         "drm-engine-bin: \t0 ns\nv3d-jobs-bin: \t0 jobs",
	         "drm-engine-bin: \t500000000 ns\r\nv3d-jobs-bin: \t60 jobs"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct fdinfo before, after;
		char text[1024];

		(void)snprintf(text, sizeof(text), HEAD "drm-client-id:\t3\n%s%s", cases[i].common,
		               cases[i].before);
		assert_true(fdinfo_parse(text, &before));
		(void)snprintf(text, sizeof(text), HEAD "drm-client-id:\t3\n%s%s", cases[i].common,
		               cases[i].after);
		assert_true(fdinfo_parse(text, &after));
		assert_string_equal(after.engines[0].name, cases[i].engine);
		assert_int_equal(fdinfo_advance(&before, &after.engines[0], NS_PER_SECOND), 5000);
		assert_int_equal(after.region_count, 1);
		assert_string_equal(after.regions[0].name, cases[i].region);
		assert_int_equal(after.regions[0].bytes, 6 * MIB);
	}
	assert_false(fdinfo_parse(HEAD, &(struct fdinfo){0}));
}

TEST(i915_device)
{
	add_drm(PCI, "i915");
	put("./drm/card0/gt_act_freq_mhz", "1300");
	put("./drm/card0/power/rc6_residency_ms", "5000");
	put("./hwmon/hwmon4/energy1_input", "1000000");
	next_second();
	assert_device(METRIC_CLOCK, "gt0", 1300000000);
	assert_device(METRIC_POWER, "energy1", ABSENT);
	put("./drm/card0/power/rc6_residency_ms", "5250");
	put("./hwmon/hwmon4/energy1_input", "43500000");
	next_second();
	assert_device(METRIC_ACTIVE, "gt0", 7500);
	assert_device(METRIC_POWER, "energy1", 42500);
	put("./hwmon/hwmon4/energy1_input", "5"); /* the driver was loaded again */
	next_second();
	assert_device(METRIC_POWER, "energy1", ABSENT);
}

/* The kernel's software PMU stands in: its event 0 counts every nanosecond, and 9 counts nothing.
 */
TEST(i915_pmu)
{
	add_drm("0000:00:02.0", "i915");
	put("sys/bus/event_source/devices/i915/type", "1");
	put("sys/bus/event_source/devices/i915/events/rcs0-busy", "config=0x0");
	put("sys/bus/event_source/devices/i915/events/rcs0-busy.unit", "ns");
	put("sys/bus/event_source/devices/i915/events/vcs1-busy", "config=0x9");
	if (geteuid() != 0)
		skip();
	next_second();
	(void)usleep(100000);
	next_second();
	assert_in_range(value(METRIC_ENGINE_BUSY, "rcs0", 0), 5000, SHARE_WHOLE);
	assert_device(METRIC_ENGINE_BUSY, "vcs1", 0);
	assert_device(METRIC_BUSY, "", value(METRIC_ENGINE_BUSY, "rcs0", 0));
}

#define XE_PMU "sys/bus/event_source/devices/xe_0000_03_00.0/"

TEST(xe_holds_its_pmu_only_while_busy)
{
	add_drm(PCI, "xe");
	put("./tile0/gt0/freq0/act_freq", "2050");
	put("./tile0/gt0/gtidle/idle_residency_ms", "0");
	put(XE_PMU "type", "1");
	put(XE_PMU "events/engine-active-ticks", "event=0x09");
	put(XE_PMU "events/engine-total-ticks", "event=0x00");
	put(XE_PMU "format/gt", "config:60-63");
	put(XE_PMU "format/engine_class", "config:20-27");
	put(XE_PMU "format/engine_instance", "config:12-19");
	next_second();
	put("./tile0/gt0/gtidle/idle_residency_ms", "600");
	next_second();
	assert_device(METRIC_CLOCK, "gt0", 2050000000);
	assert_device(METRIC_ACTIVE, "gt0", 4000);
	assert_int_equal(meter.devices.all.items[0].pmu.engines.count, 0);
	if (geteuid() != 0)
		skip();
	next_second();
	assert_int_equal(meter.devices.all.items[0].pmu.engines.count, 1);
	next_second();
	assert_device(METRIC_ENGINE_BUSY, "gt0-rcs0", 0);
	assert_device(METRIC_ACTIVE, "gt0", ABSENT);
	assert_int_equal(meter.devices.all.items[0].pmu.engines.count, 0);
}

TEST(tegra)
{
	add_device("17000000.gpu", "gk20a");
	put("./of_node/name", "ga10b");
	put("./load", "391");
	put("./devfreq/17000000.gpu/cur_freq", "305000000");
	link_to("sys/class/devfreq/17000000.gpu/device", device);
	put("sys/class/thermal/thermal_zone0/type", "cpu-thermal");
	put("sys/class/thermal/thermal_zone0/temp", "50000");
	put("sys/class/thermal/thermal_zone1/type", "GPU-therm");
	put("sys/class/thermal/thermal_zone1/temp", "44500");
	put("sys/class/hwmon/hwmon1/name", "ina3221");
	put("sys/class/hwmon/hwmon1/in2_label", "VDD_CPU_GPU_CV");
	put("sys/class/hwmon/hwmon1/in2_input", "5080");
	put("sys/class/hwmon/hwmon1/curr2_input", "550");
	next_second();
	assert_device(METRIC_BUSY, "", 3910);
	assert_device(METRIC_CLOCK, "core", 305000000);
	assert_device(METRIC_TEMPERATURE, "GPU-therm", 44500);
	assert_device(METRIC_RAIL_POWER, "VDD_CPU_GPU_CV", 2794);
	assert_int_equal(readings.all.count, 5);
}

TEST(a_sleeping_gpu_is_not_touched)
{
	AUTO_CLOSE int clock = -1;
	AUTO_CLOSE int fdinfo = -1;

	add_drm(PCI, "xe");
	put("./power/runtime_status", "suspended");
	put("./tile0/gt0/freq0/act_freq", "300");
	hold(9000001, "player", 4, HEAD "drm-client-id:\t1\n" STATS("vram0"));
	clock = watch_opens("./tile0/gt0/freq0/act_freq");
	fdinfo = watch_opens("proc/9000001/fdinfo/4");
	next_second();
	assert_device(METRIC_AWAKE, "", 0);
	assert_false(was_opened(clock) || was_opened(fdinfo));
	put("./power/runtime_status", "active");
	next_second();
	assert_true(was_opened(clock) && was_opened(fdinfo));
}

/* Plays the kernel's part: each read starts the timer again, and at its end the GPU suspends. */
TEST(an_idle_gpu_gets_to_sleep)
{
	AUTO_CLOSE int watch = -1;
	int untouched = 0;

	add_drm(PCI, "amdgpu");
	put("./power/control", "auto");
	put("./power/autosuspend_delay_ms", "5000");
	put("./gpu_busy_percent", "80");
	hold(9000001, "game", 4, AMDGPU_6_1(1) "drm-engine-gfx:\t1 ns");
	watch = watch_opens("./gpu_busy_percent");
	for (int second = 0; second < 10; second++) {
		next_second();
		assert_true(was_opened(watch));
	}
	put("./gpu_busy_percent", "0");
	for (int second = 0; second < 7; second++) {
		next_second();
		untouched = was_opened(watch) ? 0 : untouched + 1;
	}
	assert_int_equal(untouched, 6);
	next_second();
	assert_true(was_opened(watch));
	/* Work that fdinfo shows ends the rest. */
	hold(9000001, "game", 4, AMDGPU_6_1(1) "drm-engine-gfx:\t500000000 ns");
	next_second();
	next_second();
	assert_true(was_opened(watch));
}

static bool is_even(pid_t pid, void *context)
{
	(void)context;
	return pid % 2 == 0;
}

TEST(finds_late_devices_and_descriptors_in_scope)
{
	AUTO_CLOSE int proc = -1;

	meter.holders.is_wanted = is_even;
	hold(9000001, "stranger", 4, AMDGPU_6_1(1));
	put("proc/9000002/comm", "late");
	put("sys/class/drm/card0/dev", "226:0"); /* a console, which renders nothing */
	proc = watch_opens("proc");
	next_second();
	assert_false(meter_has_work(root) || was_opened(proc));
	add_drm("fb000000.gpu", "panthor");
	put("./devfreq/fb000000.gpu/cur_freq", "1000000000");
	for (int second = 0; second < 300; second++)
		next_second();
	assert_device(METRIC_CLOCK, "core", 1000000000);
	hold(9000002, "late", 4, AMDGPU_6_1(2));
	for (int second = 0; second < 61; second++)
		next_second();
	assert_memory(9000002, "vram", 2 * MIB);
	assert_memory(9000001, "vram", ABSENT);
	link_to("proc/9000002/fd/4", "socket:[77]");
	next_second();
	assert_memory(9000002, "vram", ABSENT);
}

#define IN_TREE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_TREE(amdgpu_device),
		IN_TREE(a_client_counts_once_and_may_step_back),
		cmocka_unit_test(fdinfo_of_each_driver),
		IN_TREE(i915_device),
		IN_TREE(i915_pmu),
		IN_TREE(xe_holds_its_pmu_only_while_busy),
		IN_TREE(tegra),
		IN_TREE(a_sleeping_gpu_is_not_touched),
		IN_TREE(an_idle_gpu_gets_to_sleep),
		IN_TREE(finds_late_devices_and_descriptors_in_scope),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
