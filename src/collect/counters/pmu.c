#include "collect/counters/pmu.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "collect/counters/sysfs.h"

#define INTEGRATED_ADDRESS "0000:00:02.0"
#define XE_MAX_GTS 4
#define XE_MAX_INSTANCES 9

struct pmu_source {
	char folder[PATH_MAX];
	int64_t type;
	int cpu;
};

static bool find_source(struct pmu_source *source, const char *root, const char *name)
{
	char cpus[32];

	(void)snprintf(source->folder, sizeof(source->folder), "%s/sys/bus/event_source/devices/%s",
	               root, name);
	(void)sysfs_text(cpus, sizeof(cpus), source->folder, "cpumask");
	source->cpu = (int)strtol(cpus, NULL, 10);
	return sysfs_number(&source->type, source->folder, "type");
}

static bool find_source_of(struct pmu_source *source, const char *root, const char *driver,
                           const char *gpu)
{
	char name[2 * GPU_NAME_SIZE];

	(void)snprintf(name, sizeof(name), "%s_%s", driver, gpu);
	for (char *colon; (colon = strchr(name, ':'));)
		*colon = '_';
	return find_source(source, root, name);
}

/* The number that follows `separator` in a file such as "event=0x02" or "config:12-19"; or -1. */
static int64_t number_after(const struct pmu_source *source, const char *file, char separator)
{
	char text[64];
	const char *at;

	(void)sysfs_text(text, sizeof(text), source->folder, "%s", file);
	at = strchr(text, separator);
	return at ? strtoll(at + 1, NULL, 0) : -1;
}

static int open_event(const struct pmu_source *source, uint64_t config)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr), .type = source->type, .config = config};

	return (int)syscall(SYS_perf_event_open, &attr, -1, source->cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool sample(struct pmu_engine *engine)
{
	engine->total = monotonic_now();
	return io_read_exactly(engine->busy_fd, &engine->busy, sizeof(engine->busy)) == 0 &&
	       (engine->total_fd < 0 ||
	        io_read_exactly(engine->total_fd, &engine->total, sizeof(engine->total)) == 0);
}

static void close_engine(struct pmu_engine *engine)
{
	closep(&engine->busy_fd);
	closep(&engine->total_fd);
}

static void keep(struct gpu_pmu *pmu, struct pmu_engine *engine)
{
	if (engine->busy_fd < 0 || !sample(engine) || ARRAY_PUSH(pmu->engines, *engine) < 0)
		close_engine(engine);
}

void pmu_open_i915(struct gpu_pmu *pmu, const char *root, const char *gpu)
{
	AUTO(globfree) glob_t events = {0};
	struct pmu_source source;

	if (!find_source_of(&source, root, "i915", gpu) &&
	    !(text_equal(gpu, INTEGRATED_ADDRESS) && find_source(&source, root, "i915")))
		return;
	events = sysfs_list(source.folder, "events/*-busy");
	PATHS_FOREACH(path, events) {
		int64_t config = number_after(&source, *path + strlen(source.folder), '=');
		struct pmu_engine engine = {.total_fd = -1};

		text_copy(engine.name, sizeof(engine.name), text_basename(*path));
		engine.name[strcspn(engine.name, "-")] = '\0';
		engine.busy_fd = config < 0 ? -1 : open_event(&source, config);
		keep(pmu, &engine);
	}
}

struct xe_layout {
	int64_t active, total;       /* events */
	int64_t gt, class, instance; /* the lowest bit of each field */
};

static bool read_layout(const struct pmu_source *source, struct xe_layout *ret)
{
	ret->active = number_after(source, "events/engine-active-ticks", '=');
	ret->total = number_after(source, "events/engine-total-ticks", '=');
	ret->gt = number_after(source, "format/gt", ':');
	ret->class = number_after(source, "format/engine_class", ':');
	ret->instance = number_after(source, "format/engine_instance", ':');
	return ret->active >= 0 && ret->total >= 0 &&
	       (uint64_t)(ret->gt | ret->class | ret->instance) < 64;
}

/* sysfs does not list the engines, but the driver refuses those that do not exist. */
static void open_xe_gt(struct gpu_pmu *pmu, const struct pmu_source *source,
                       const struct xe_layout *layout, uint64_t gt)
{
	static const char *const classes[] = {"rcs", "bcs", "vcs", "vecs", "ccs"};

	for (unsigned i = 0; i < COUNT_OF(classes) * XE_MAX_INSTANCES; i++) {
		unsigned class = i / XE_MAX_INSTANCES, instance = i % XE_MAX_INSTANCES;
		uint64_t where = gt << layout->gt | (uint64_t) class << layout->class |
		                 (uint64_t)instance << layout->instance;
		struct pmu_engine engine = {.busy_fd = open_event(source, where | layout->active)};

		if (engine.busy_fd < 0)
			continue;
		(void)snprintf(engine.name, sizeof(engine.name), "gt%u-%s%u", (unsigned)gt,
		               classes[class], instance);
		engine.total_fd = open_event(source, where | layout->total);
		if (engine.total_fd < 0)
			close_engine(&engine);
		keep(pmu, &engine);
	}
}

void pmu_open_xe(struct gpu_pmu *pmu, const char *root, const char *gpu)
{
	struct pmu_source source;
	struct xe_layout layout;

	if (find_source_of(&source, root, "xe", gpu) && read_layout(&source, &layout))
		for (uint64_t gt = 0; gt < XE_MAX_GTS; gt++)
			open_xe_gt(pmu, &source, &layout, gt);
}

int64_t pmu_read(struct gpu_pmu *pmu, const char *gpu, struct gpu_readings *out)
{
	int64_t highest = -1;

	ARRAY_FOREACH(engine, pmu->engines) {
		struct pmu_engine before = *engine;
		int64_t share;

		if (!sample(engine) || engine->total <= before.total)
			continue;
		engine->busy = MAX(engine->busy, before.busy);
		share = share_from((double)(engine->busy - before.busy),
		                   (double)(engine->total - before.total));
		(void)readings_add(out, METRIC_ENGINE_BUSY, gpu, engine->name, share);
		highest = MAX(highest, share);
	}
	return highest;
}

void pmu_close(struct gpu_pmu *pmu)
{
	ARRAY_FOREACH(engine, pmu->engines)
		close_engine(engine);
	ARRAY_FREE(pmu->engines);
}
