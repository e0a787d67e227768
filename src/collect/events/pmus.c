#include "collect/events/pmus.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "collect/counters/sysfs.h"

/* Reads a list such as "0-3,8". Returns whether the file is there. */
static bool read_cpus(cpu_set_t *ret, const char *folder, const char *file)
{
	char text[4096], *at = text;
	bool found = sysfs_text(text, sizeof(text), folder, "%s", file);

	CPU_ZERO(ret);
	while (*at >= '0' && *at <= '9') {
		long first = strtol(at, &at, 10),
		     last = *at == '-' ? strtol(at + 1, &at, 10) : first;

		for (long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
			CPU_SET(cpu, ret);
		at += *at == ',';
	}
	return found;
}

cpu_set_t cpus_online(const char *root)
{
	cpu_set_t cpus;

	if (!read_cpus(&cpus, root, "sys/devices/system/cpu/online"))
		(void)sched_getaffinity(0, sizeof(cpus), &cpus);
	return cpus;
}

static bool read_pmu(struct pmu *pmu, const char *folder, const cpu_set_t *online)
{
	int64_t type;

	if (!sysfs_number(&type, folder, "type"))
		return false;
	*pmu = (struct pmu){.type = type};
	text_copy(pmu->name, sizeof(pmu->name), text_basename(folder));
	pmu->is_core = read_cpus(&pmu->cpus, folder, "cpus");
	pmu->is_shared = !pmu->is_core && read_cpus(&pmu->cpus, folder, "cpumask");
	if (!pmu->is_core && !pmu->is_shared)
		pmu->cpus = *online;
	pmu->is_core |= text_equal(pmu->name, "cpu");
	CPU_AND(&pmu->cpus, &pmu->cpus, online);
	return CPU_COUNT(&pmu->cpus) > 0;
}

int pmus_read(struct pmus *ret, const char *root, struct error *err)
{
	AUTO(globfree) glob_t folders = sysfs_list(root, "sys/bus/event_source/devices/*");

	*ret = (struct pmus){.root = root, .online = cpus_online(root)};
	PATHS_FOREACH(folder, folders) {
		struct pmu pmu;

		if (!read_pmu(&pmu, *folder, &ret->online))
			continue;
		if (ARRAY_PUSH(ret->all, pmu) < 0 ||
		    !(ARRAY_LAST(ret->all).folder = strdup(*folder)))
			return error_nomem(err);
		ret->core_count += pmu.is_core;
	}
	return 0;
}

void pmus_release(struct pmus *pmus)
{
	ARRAY_FOREACH(pmu, pmus->all)
		free(pmu->folder);
	ARRAY_FREE(pmus->all);
}

int event_add_part(struct event *event, const struct pmus *pmus, const struct pmu *pmu,
                   struct perf_event_attr attr, struct error *err)
{
	struct event_part part = {.attr = attr, .cpus = pmu ? pmu->cpus : pmus->online};
	const char *name = attr.type == PERF_TYPE_SOFTWARE     ? "software"
	                   : attr.type == PERF_TYPE_TRACEPOINT ? "tracepoint"
	                                                       : "cpu";

	part.attr.size = sizeof(attr);
	part.is_core = pmu ? pmu->is_core : text_equal(name, "cpu");
	part.is_shared = pmu && pmu->is_shared;
	text_copy(part.pmu, sizeof(part.pmu), pmu ? pmu->name : name);
	return ARRAY_PUSH(event->parts, part) < 0 ? error_nomem(err) : 0;
}
