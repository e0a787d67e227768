#include "collect/events/generic.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"

#define SW(what) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##what
#define HW(what) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##what

static const struct generic_event plain[] = {
	{"task-clock", NULL, SW(TASK_CLOCK), "time on a CPU"},
	{"cpu-clock", NULL, SW(CPU_CLOCK), "time, by each CPU's timer"},
	{"page-faults", "faults", SW(PAGE_FAULTS), "page faults of every kind"},
	{"minor-faults", NULL, SW(PAGE_FAULTS_MIN), "page faults served from memory"},
	{"major-faults", NULL, SW(PAGE_FAULTS_MAJ), "page faults that waited for a disk"},
	{"context-switches", "cs", SW(CONTEXT_SWITCHES), "times that a task left a CPU"},
	{"cpu-migrations", "migrations", SW(CPU_MIGRATIONS), "moves of a task to another CPU"},
	{"cgroup-switches", NULL, SW(CGROUP_SWITCHES), "switches to a task of another cgroup"},
	{"alignment-faults", NULL, SW(ALIGNMENT_FAULTS), "unaligned accesses that trapped"},
	{"emulation-faults", NULL, SW(EMULATION_FAULTS), "instructions that the kernel emulated"},
	{"cycles", "cpu-cycles", HW(CPU_CYCLES), "clock cycles while not halted"},
	{"instructions", NULL, HW(INSTRUCTIONS), "instructions retired"},
	{"branches", "branch-instructions", HW(BRANCH_INSTRUCTIONS), "branches retired"},
	{"branch-misses", NULL, HW(BRANCH_MISSES), "branches that were mispredicted"},
	{"cache-references", NULL, HW(CACHE_REFERENCES), "accesses to a cache of the CPU's choice"},
	{"cache-misses", NULL, HW(CACHE_MISSES), "misses in that cache"},
	{"bus-cycles", NULL, HW(BUS_CYCLES), "cycles of the bus clock"},
	{"ref-cycles", NULL, HW(REF_CPU_CYCLES), "cycles at a fixed frequency"},
	{"stalled-cycles-frontend", "idle-cycles-frontend", HW(STALLED_CYCLES_FRONTEND),
         "cycles spent waiting for instructions"},
	{"stalled-cycles-backend", "idle-cycles-backend", HW(STALLED_CYCLES_BACKEND),
         "cycles spent waiting for data or a free unit"},
};

/* Both are in the order of the kernel's numbers. */
static const char *const caches[][2] = {
	{"L1-dcache", "first-level data cache"},
	{"L1-icache", "first-level instruction cache"},
	{"LLC", "last-level cache"},
	{"dTLB", "address translations for data"},
	{"iTLB", "address translations for instructions"},
	{"branch", "branch predictor"},
	{"node", "memory of the local NUMA node"},
};
static const char *const accesses[] = {"loads",        "load-misses", "stores",
                                       "store-misses", "prefetches",  "prefetch-misses"};

bool generic_event_at(size_t index, struct generic_event *ret)
{
	size_t cache, access;

	if (index < COUNT_OF(plain)) {
		*ret = plain[index];
		return true;
	}
	cache = (index - COUNT_OF(plain)) / COUNT_OF(accesses);
	access = (index - COUNT_OF(plain)) % COUNT_OF(accesses);
	if (cache >= COUNT_OF(caches))
		return false;
	*ret = (struct generic_event){.type = PERF_TYPE_HW_CACHE,
	                              .config = cache | access / 2 << 8 | access % 2 << 16,
	                              .description = caches[cache][1]};
	(void)snprintf(ret->name, sizeof(ret->name), "%s-%s", caches[cache][0], accesses[access]);
	return true;
}

bool generic_event_find(const char *name, struct generic_event *ret)
{
	for (size_t i = 0; generic_event_at(i, ret); i++)
		if (strcasecmp(name, ret->name) == 0 ||
		    (ret->other_name && strcasecmp(name, ret->other_name) == 0))
			return true;
	return false;
}

const char *generic_event_on_arm(const struct generic_event *generic)
{
	static const char *const names[][2] = {
		{"cycles", "cpu_cycles"},
		{"instructions", "inst_retired"},
		{"branches", "br_retired"},
		{"branch-misses", "br_mis_pred"},
		{"cache-references", "l1d_cache"},
		{"cache-misses", "l1d_cache_refill"},
		{"bus-cycles", "bus_cycles"},
		{"stalled-cycles-frontend", "stall_frontend"},
		{"stalled-cycles-backend", "stall_backend"},
		{"L1-icache-loads", "l1i_cache"},
		{"L1-icache-load-misses", "l1i_cache_refill"},
		{"LLC-loads", "ll_cache_rd"},
		{"LLC-load-misses", "ll_cache_miss_rd"},
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_equal(generic->name, names[i][0]))
			return names[i][1];
	return NULL;
}
