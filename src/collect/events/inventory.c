#include "collect/events/inventory.h"

#include <fnmatch.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "collect/counters/meter.h"
#include "collect/counters/sysfs.h"
#include "collect/events/counting.h"
#include "collect/events/generic.h"
#include "collect/events/libpfm.h"
#include "collect/events/tracepoints.h"

#define TRIAL_PERIOD 1000000

struct lister {
	struct inventory *inventory;
	const char *root, *word;
	struct inventory_entry model; /* stands for the many events of a kind that are not tried */
};

static const char *keep(struct inventory *inventory, const char *text)
{
	return text ? interner_text(&inventory->strings,
	                            interner_add_text(&inventory->strings, text))
	            : NULL;
}

static bool is_wanted(const struct lister *lister, const char *name, const char *kind)
{
	const char *word = lister->word;

	return !word || text_equal(word, kind) || strcasestr(name, word) ||
	       fnmatch(word, name, FNM_CASEFOLD) == 0;
}

static void add(struct lister *lister, struct inventory_entry entry, const char *name,
                const char *description)
{
	if (!is_wanted(lister, name, entry.kind))
		return;
	entry.name = keep(lister->inventory, name);
	entry.description = keep(lister->inventory, description ?: "");
	lister->inventory->strings.failed |= ARRAY_PUSH(lister->inventory->entries, entry) < 0;
}

static bool can_sample(struct event *event, const char *root, bool is_user_only)
{
	struct event_part part = event->parts.items[0];
	AUTO_CLOSE int fd = -1;
	struct error ignored;

	part.attr.disabled = true;
	part.attr.sample_period = TRIAL_PERIOD;
	part.attr.exclude_kernel = part.attr.exclude_hv = is_user_only;
	if (!part.is_shared)
		fd = event_open(event, root, &part, (struct event_target){0, -1, -1, 0}, &ignored);
	return fd >= 0;
}

struct inventory_entry inventory_try(struct inventory *inventory, const char *root,
                                     const char *name)
{
	AUTO(counting_release) struct counting counting = {.root = root};
	struct count_target self = {.scope = COUNT_JOB, .pid = gettid()};
	struct inventory_entry entry = {0};
	struct listed_event *listed;
	struct error err;

	if (event_list_parse(&counting.list, root, name, &err) < 0 ||
	    counting_open(&counting, self, &err) < 0)
		return (struct inventory_entry){.reason = keep(inventory, err.message)};
	listed = counting.list.all.items;
	entry.can_count = counting.states->is_open;
	if (entry.can_count) {
		entry.can_sample = can_sample(&listed->event, root, counting.states->is_user_only);
	} else {
		entry.reason = keep(inventory, listed->reason);
		entry.cause = listed->event.cause;
	}
	return entry;
}

static void add_tried(struct lister *lister, const char *name, const char *kind,
                      const char *description)
{
	struct inventory_entry entry;

	if (!is_wanted(lister, name, kind))
		return;
	entry = inventory_try(lister->inventory, lister->root, name);
	entry.kind = kind;
	add(lister, entry, name, description);
}

static void add_generic(struct lister *lister)
{
	static const char *const kinds[] = {[PERF_TYPE_HARDWARE] = "hardware",
	                                    [PERF_TYPE_SOFTWARE] = "software",
	                                    [PERF_TYPE_HW_CACHE] = "cache"};
	struct generic_event generic;

	for (size_t i = 0; generic_event_at(i, &generic); i++)
		add_tried(lister, generic.name, kinds[generic.type], generic.description);
}

static void add_aliases(struct lister *lister)
{
	AUTO(globfree) glob_t pmus = sysfs_list(lister->root, "sys/bus/event_source/devices/*");

	PATHS_FOREACH(pmu, pmus) {
		AUTO(globfree) glob_t aliases = sysfs_list(*pmu, "events/*");
		const char *own = text_basename(*pmu);
		bool is_gpu = text_starts_with(own, "i915") || text_starts_with(own, "xe_") ||
		              text_starts_with(own, "amdgpu");

		PATHS_FOREACH(path, aliases) {
			const char *alias = text_basename(*path);
			char name[EVENT_NAME_SIZE], terms[256];

			(void)snprintf(name, sizeof(name), "%s/%s/", own, alias);
			if (!strchr(alias, '.') &&
			    sysfs_text(terms, sizeof(terms), *pmu, "events/%s", alias))
				add_tried(lister, name, is_gpu ? "gpu" : "pmu", terms);
		}
	}
}

static void add_like_model(const char *name, const char *description, void *context)
{
	struct lister *lister = context;

	add(lister, lister->model, name, description);
}

static void add_libpfm(struct lister *lister)
{
	lister->model = inventory_try(lister->inventory, lister->root, "cycles");
	lister->model.kind = "libpfm";
	libpfm_visit(add_like_model, lister);
	if (!libpfm_is_there())
		add(lister,
		    (struct inventory_entry){
			    .kind = "libpfm",
			    .reason = "the names of CPU manuals need libpfm4: install it"},
		    "libpfm", NULL);
}

/* Closing one waits for an RCU grace period, so one is tried for all. */
static void add_tracepoints(struct lister *lister)
{
	AUTO(tracepoints_close) struct tracepoints tracepoints = {0};
	AUTO(buffer_release) struct buffer names = {0};
	struct error err;

	lister->model = (struct inventory_entry){0};
	if (tracepoints_open(&tracepoints, lister->root, &err) < 0) {
		add(lister,
		    (struct inventory_entry){.kind = "tracepoint",
		                             .reason = keep(lister->inventory, err.message),
		                             .cause = err.code == -EPERM ? CAUSE_PERMISSIONS
		                                                         : CAUSE_KERNEL},
		    "tracepoints", NULL);
		return;
	}
	tracepoints_match(&tracepoints, "*:*", &names);
	NAMES_FOREACH(name, names) {
		if (text_starts_with(name, "ftrace:") || !is_wanted(lister, name, "tracepoint"))
			continue;
		if (!lister->model.kind)
			lister->model = inventory_try(lister->inventory, lister->root, name);
		lister->model.kind = "tracepoint";
		add_like_model(name, NULL, lister);
	}
}

static bool has_module(const char *root, const char *name)
{
	char pattern[64];
	AUTO(globfree) glob_t found = {0};

	(void)snprintf(pattern, sizeof(pattern), "sys/module/%s", name);
	found = sysfs_list(root, pattern);
	return found.gl_pathc;
}

static void add_gpu_types(struct lister *lister, bool has_gpu)
{
	bool has_amdgpu = has_module(lister->root, "amdgpu");
	bool has_jobs = has_module(lister->root, "gpu_sched") || has_module(lister->root, "i915");
	struct inventory_entry can = {.kind = "gpu", .can_trace = true};
	struct inventory_entry cannot = {
		.kind = "gpu",
		.cause = CAUSE_NO_DRIVER,
		.reason = has_gpu ? "no loaded GPU driver has the tracepoints: jobs need the DRM "
	                            "scheduler or i915, and bytes need amdgpu"
	                          : NO_GPU_TEXT};

	add(lister, has_jobs ? can : cannot, "gpu",
	    "jobs on a GPU, by the stack that submitted them");
	add(lister, has_jobs ? can : cannot, "gpu-wait", "time that jobs waited in a queue");
	add(lister, has_amdgpu ? can : cannot, "gpu-bytes", "bytes that the driver moved");
}

static void add_gpus(struct lister *lister)
{
	AUTO(meter_release) struct gpu_meter meter = {.root = lister->root};
	AUTO(array_release) struct gpu_readings round = {0};

	/* Shares take two rounds. */
	for (int i = 0; i < 2 && meter_has_work(lister->root); i++)
		meter_read(&meter, monotonic_now(), &round);
	add_gpu_types(lister, meter.devices.all.count);
	ARRAY_FOREACH(reading, round.all) {
		char description[256];

		(void)snprintf(description, sizeof(description), "%s%s%s, in flamewell counters",
		               reading->gpu, *reading->part ? " " : "", reading->part);
		if (!reading->pid)
			add(lister, (struct inventory_entry){.kind = "gpu", .can_count = true},
			    metrics[reading->metric].name, description);
	}
}

int inventory_make(struct inventory *ret, const char *root, const char *word, struct error *err)
{
	struct lister lister = {.inventory = ret, .root = root, .word = word};

	add_generic(&lister);
	add_aliases(&lister);
	add_gpus(&lister);
	add_libpfm(&lister);
	add_tracepoints(&lister);
	return ret->strings.failed ? error_nomem(err) : 0;
}

void inventory_release(struct inventory *inventory)
{
	ARRAY_FREE(inventory->entries);
	interner_release(&inventory->strings);
}
