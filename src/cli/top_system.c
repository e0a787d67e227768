#include "cli/top_system.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "collect/counters/sysfs.h"
#include "collect/scope.h"

/* Columns of /proc/stat; guest time follows, and is part of user time too. */
enum {
	CPU_IDLE = 3,
	CPU_IOWAIT = 4,
	CPU_COLUMNS = 8
};

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
	FIELD_STATE = 3,
	FIELD_USER = 14,
	FIELD_SYSTEM = 15,
	FIELD_STARTED = 22,
	FIELD_RESIDENT = 24
};

struct update {
	const struct system_use *before;
	struct system_use *now;
	struct map positions; /* of the pids in `before`, plus one */
	struct buffer text;
};

static struct cpu_use parse_cpu(char *at, const struct system_use *before)
{
	struct cpu_use cpu = {.number =
	                              isdigit((unsigned char)*at) ? (int)strtol(at, &at, 10) : -1};

	for (int column = 0; column < CPU_COLUMNS; column++) {
		uint64_t ticks = strtoull(at, &at, 10);

		cpu.all_ticks += ticks;
		cpu.busy_ticks += column == CPU_IDLE || column == CPU_IOWAIT ? 0 : ticks;
	}
	ARRAY_FOREACH(old, before->cpus)
		if (old->number == cpu.number)
			cpu.percent =
				(double)share_from((double)cpu.busy_ticks - (double)old->busy_ticks,
			                           (double)cpu.all_ticks - (double)old->all_ticks) /
				SHARE_PERCENT;
	if (sysfs_number(&cpu.hertz, "/sys/devices/system/cpu", "cpu%d/cpufreq/scaling_cur_freq",
	                 cpu.number))
		cpu.hertz *= 1000;
	return cpu;
}

static int read_cpus(struct update *update)
{
	int status = io_read_file(&update->text, 16 * MIB, "/proc/stat");

	for (char *line = update->text.data; !status && line && text_starts_with(line, "cpu");) {
		status = ARRAY_PUSH(update->now->cpus,
		                    parse_cpu(line + strlen("cpu"), update->before));
		line = strchr(line, '\n');
		line = line ? line + 1 : NULL;
	}
	return status ?: update->now->cpus.count ? 0 : -ENODATA;
}

static int64_t memory_field(const struct buffer *text, const char *label)
{
	const char *field = strstr(buffer_text(text), label);

	return field ? strtoll(field + strlen(label), NULL, 10) * (int64_t)KIB : 0;
}

static int read_memory(struct update *update)
{
	int status = io_read_file(&update->text, MIB, "/proc/meminfo");
	struct system_use *use = update->now;

	use->memory_total = memory_field(&update->text, "MemTotal:");
	use->memory_used = use->memory_total - memory_field(&update->text, "MemAvailable:");
	use->swap_total = memory_field(&update->text, "SwapTotal:");
	use->swap_used = use->swap_total - memory_field(&update->text, "SwapFree:");
	return status;
}

/* The name may hold brackets, spaces and newlines, so it runs to the last bracket. */
static bool parse_process(char *text, struct process_use *ret)
{
	char *name = strchr(text, '('), *at = strrchr(text, ')');
	uint64_t fields[FIELD_RESIDENT + 1] = {0};

	if (!name || !at || strlen(at) < strlen(") R"))
		return false;
	*at = '\0';
	text_copy(ret->comm, sizeof(ret->comm), name + 1);
	at += strlen(") R");
	for (int field = FIELD_STATE + 1; field <= FIELD_RESIDENT; field++)
		fields[field] = strtoull(at, &at, 10);
	ret->ticks = fields[FIELD_USER] + fields[FIELD_SYSTEM];
	ret->started = fields[FIELD_STARTED];
	ret->resident = (int64_t)fields[FIELD_RESIDENT] * getpagesize();
	return true;
}

static bool read_process(pid_t pid, void *context)
{
	struct process_use process = {.pid = pid, .gpu_percent = -1, .gpu_memory = -1};
	struct update *update = context;
	size_t position = map_get(&update->positions, pid);
	const struct process_use *old =
		position ? &update->before->processes.items[position - 1] : NULL;
	double seconds = (double)(update->now->time - update->before->time) / NS_PER_SECOND;
	uint64_t ticks;

	if (io_read_file(&update->text, 4 * KIB, "/proc/%d/stat", pid) < 0 || !update->text.size ||
	    !parse_process(update->text.data, &process))
		return false;
	ticks = process.ticks;
	if (old && old->started == process.started)
		ticks -= MIN(old->ticks, ticks);
	process.percent = 100 * (double)ticks / (double)sysconf(_SC_CLK_TCK) / seconds;
	return ARRAY_PUSH(update->now->processes, process) < 0;
}

int system_use_update(struct system_use *use)
{
	AUTO(system_use_release) struct system_use before = TAKE(*use, (struct system_use){0});
	struct update update = {.before = &before, .now = use};
	int status = 0;

	use->time = monotonic_now();
	for (size_t i = 0; i < before.processes.count && !status; i++)
		status = map_put(&update.positions, before.processes.items[i].pid, i + 1);
	status = status ?: read_cpus(&update) ?: read_memory(&update);
	if (!status && proc_visit_ids("/proc", read_process, &update))
		status = -ENOMEM;
	map_release(&update.positions);
	buffer_release(&update.text);
	return status;
}

void system_use_release(struct system_use *use)
{
	ARRAY_FREE(use->cpus);
	ARRAY_FREE(use->processes);
}
