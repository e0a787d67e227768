/* Keeps the probes on the processes in scope, and on the libraries that they map. */
#include <bpf/libbpf.h>
#include <inttypes.h>
#include <stdarg.h>

#include "base/text.h"
#include "collect/calls/state.h"

/* It needs the types above. */
#include "calls.skel.h"

#define TOPIC "trace"
#define MAX_FILES 256
#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define MAX_WARNINGS 16

static void warn(struct calls *calls, const char *format, ...) PRINTF_LIKE(2);

static void warn(struct calls *calls, const char *format, ...)
{
	char message[sizeof(((struct error *)0)->message)];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	if (interner_count(&calls->warnings) <= MAX_WARNINGS)
		(void)interner_add_text(&calls->warnings, message);
}

static int program_of(const struct calls *calls)
{
	return bpf_program__fd(calls->skeleton->progs.hit_site);
}

struct opening {
	struct calls *calls;
	struct uprobe_event *event;
	pid_t pid;
	struct error *err;
};

static bool open_thread(pid_t tid, void *context)
{
	struct opening *opening = context;

	return uprobe_event_open(opening->event, &opening->calls->tracefs, opening->pid, tid, true,
	                         opening->err) < 0;
}

/* A handle that is not handed down keeps the kernel from swapping the process's events. */
static int pin(struct calls *calls, struct uprobe_event *event, pid_t pid, struct error *err)
{
	return calls->tracefs.swaps_events
	               ? uprobe_event_open(event, &calls->tracefs, pid, pid, false, err)
	               : 0;
}

/* Every thread gets the event, since any of them may fork. */
static int open_process(struct calls *calls, struct uprobe_event *event, pid_t pid,
                        struct error *err)
{
	char threads[32];

	(void)snprintf(threads, sizeof(threads), "/proc/%d/task", pid);
	if (proc_visit_ids(threads, open_thread, &(struct opening){calls, event, pid, err}))
		return err->code;
	return pin(calls, event, pid, err);
}

static int attach_file(struct calls *calls, struct traced_file *file, struct error *err)
{
	struct uprobe_event *event = &file->event;

	if (!file->places.count)
		return 0;
	event->program = program_of(calls);
	if (uprobe_event_define(event, &calls->tracefs, file->places.items, file->places.count,
	                        err) < 0)
		return err->code;
	if (calls->is_system_wide)
		return uprobe_event_open(event, &calls->tracefs, -1, -1, false, err);
	MAP_FOREACH(entry, &calls->covered)
		if (open_process(calls, event, (pid_t)entry->key, err) < 0)
			return err->code;
	return 0;
}

/* For a process that came into the scope, and a child whose events may be swapped. */
static void cover(struct calls *calls, pid_t pid, bool has_inherited)
{
	struct error err;

	/* The collector also knows processes that have left the scope, and their children. */
	if (calls->is_system_wide || pid == getpid() ||
	    (!has_inherited && !scope_contains(calls->tracer->processes->scope, pid)) ||
	    map_put(&calls->covered, pid, 1) < 0)
		return;
	ARRAY_FOREACH(file, calls->plan.files)
		if (*file->event.name &&
		    (has_inherited ? pin(calls, &file->event, pid, &err)
		                   : open_process(calls, &file->event, pid, &err)) < 0)
			warn(calls, "some processes are not traced: %s", err.message);
}

/* The children of the process that we began with cannot be swapped, but theirs can. */
static void cover_child(struct calls *calls, const struct process_event *fork)
{
	cover(calls, fork->pid, map_get(&calls->covered, fork->parent));
	if (calls->tracefs.swaps_events && fork->parent != calls->tracer->processes->scope->pid)
		warn(calls,
		     "before Linux 6.12, short-lived grandchildren can lose their probes, so "
		     "some calls may be missing: trace their parent directly");
}

static void note_mapping(const struct mapped_file *file, void *context)
{
	struct plan *plan = context;
	uint64_t targets = targets_naming(&plan->targets, file->path);
	struct stat status;

	ARRAY_FOREACH(library, plan->libraries.list)
		plan->mapped |= library->status.st_ino == file->inode ? library->targets : 0;
	plan->mapped |= targets;
	if (targets && file->inode && plan->libraries.list.count < MAX_FILES)
		libraries_add(&plan->libraries, mapped_file_open(file, &status), file->path,
		              targets);
}

static bool is_in_scope(const struct calls *calls, const struct process *process)
{
	return process->pid != getpid() &&
	       scope_contains(calls->tracer->processes->scope, process->pid);
}

static void note_process(struct calls *calls, const struct process *process)
{
	if (!process->is_launcher)
		(void)mapped_files_read(process->pid, note_mapping, &calls->plan);
}

static void attach_new_files(struct calls *calls, int64_t mapped_at)
{
	struct plan *plan = &calls->plan;
	struct error err = {0};

	while (plan->files.count < plan->libraries.list.count) {
		const char *path = plan->libraries.list.items[plan->files.count].path;

		if (plan_read_next(plan, &err) < 0 ||
		    (calls->is_attached && attach_file(calls, &ARRAY_LAST(plan->files), &err) < 0))
			warn(calls, "%s", err.message);
		else if (calls->is_attached && ARRAY_LAST(plan->files).places.count)
			warn(calls,
			     "calls in the first %" PRId64 " ms after %s was loaded are missing, "
			     "since it was not found beforehand: give that path to --trace",
			     (int64_t)((monotonic_now() - mapped_at) / NS_PER_MS) + 1, path);
		if (err.code == -ENOMEM)
			return;
	}
}

int calls_attach(struct calls *calls, struct error *err)
{
	if (!calls || calls->is_attached)
		return 0;
	MAP_FOREACH(entry, &calls->tracer->processes->by_pid)
		if (is_in_scope(calls, entry->pointer))
			cover(calls, (pid_t)entry->key, false);
	calls->is_attached = true;
	ARRAY_FOREACH(file, calls->plan.files)
		if (attach_file(calls, file, err) < 0)
			return error_set(
				err, err->code, "cannot trace %s: %s",
				calls->plan.libraries.list.items[file->event.cookie - 1].path,
				err->message);
	calls->stopped_at = INT64_MAX;
	calls->skeleton->bss->is_on = true;
	return 0;
}

void calls_stop(struct calls *calls)
{
	if (!calls)
		return;
	calls->skeleton->bss->is_on = false;
	calls->stopped_at = monotonic_now();
}

void calls_detach(struct calls *calls)
{
	if (!calls)
		return;
	calls->is_attached = false;
	ARRAY_FOREACH(file, calls->plan.files)
		uprobe_event_remove(&file->event, &calls->tracefs);
	landings_release(&calls->landings, &calls->tracefs);
	map_release(&calls->covered);
}

/* The event tells only of the first thread, which stays in /proc until the others end. */
static bool has_other_threads(pid_t pid)
{
	enum {
		FIELDS_FROM_COMM_TO_THREADS = 18
	};

	return proc_stat_number(pid, FIELDS_FROM_COMM_TO_THREADS) > 1;
}

static void end_program(struct calls *calls, const struct process_event *event)
{
	call_spans_end_process(calls, event->pid, event->time);
	landings_forget(&calls->landings, event->pid);
}

void calls_handle(struct calls *calls, const struct process_event *event)
{
	const struct process *process =
		calls ? map_get_pointer(&calls->tracer->processes->by_pid, event->pid) : NULL;

	if (!process)
		return;
	if (event->kind == EVENT_FORK) {
		end_program(calls, event);
		call_spans_inherit(calls, event->parent, event->pid);
		map_remove(&calls->covered, event->pid);
		if (calls->is_attached)
			cover_child(calls, event);
	} else if (event->kind == EVENT_EXEC) {
		end_program(calls, event);
		if (calls->is_attached && !map_get(&calls->covered, event->pid))
			cover(calls, event->pid, false);
	} else if (event->kind == EVENT_MAP) {
		note_mapping(&event->file, &calls->plan);
		attach_new_files(calls, event->time);
	} else if (event->kind == EVENT_EXIT && !has_other_threads(event->pid)) {
		end_program(calls, event);
	}
}

void calls_poll(struct calls *calls, int64_t now)
{
	if (calls && calls->is_attached)
		landings_set(&calls->landings, &calls->tracefs, program_of(calls), now);
}

static int is_forgotten(struct map_entry *entry, void *context)
{
	struct calls *calls = context;

	if (map_get(&calls->tracer->processes->by_pid, entry->key))
		return 0;
	end_program(calls, &(struct process_event){.pid = (pid_t)entry->key});
	return 1;
}

void calls_tick(struct calls *calls, int64_t now)
{
	if (!calls || !calls->is_attached)
		return;
	call_spans_sweep(calls, now);
	map_remove_if(&calls->covered, is_forgotten, calls);
	landings_sweep(&calls->landings, &calls->tracefs);
	ARRAY_FOREACH(file, calls->plan.files)
		uprobe_event_sweep(&file->event);
	/* One that was moved into the cgroup is known from its first sample. */
	MAP_FOREACH(entry, &calls->tracer->processes->by_pid) {
		if (calls->is_system_wide || map_get(&calls->covered, entry->key) ||
		    !is_in_scope(calls, entry->pointer))
			continue;
		cover(calls, (pid_t)entry->key, false);
		note_process(calls, entry->pointer);
	}
	attach_new_files(calls, now);
}

static void warn_of_idle_words(struct calls *calls)
{
	const struct plan *plan = &calls->plan;
	struct error err;

	for (size_t i = 0; i < plan->targets.count; i++) {
		uint64_t word = targets_of_word(&plan->targets, i);

		if ((size_t)__builtin_ctzll(word) != i)
			continue;
		if (plan_check_word(plan, i, &err) < 0)
			warn(calls, "%s", err.message);
		else if (!(plan->mapped & word))
			warn(calls,
			     "--trace '%s' saw no calls, since no process loaded %s: check the "
			     "name "
			     "with ldd, or in /proc/PID/maps",
			     plan->targets.list[i].word, plan->targets.list[i].library);
	}
}

/* A question about one domain sees only the notes that have it as their topic. */
static void add_note(struct calls *calls, const char *code, const char *message, uint64_t lost)
{
	struct labels host = labels_in(&calls->tracer->processes->owners.common);
	uint32_t last = 0;

	window_add_note(calls->window, TOPIC, host, code, message, lost);
	ARRAY_FOREACH(function, calls->plan.functions)
		if (TAKE(last, function->domain) != function->domain)
			window_add_note(calls->window, interner_text(&calls->plan.strings, last),
			                host, code, message, 0);
}

void calls_close_window(struct calls *calls, int64_t time)
{
	uint64_t dropped;

	if (!calls)
		return;
	dropped = __atomic_load_n(&calls->skeleton->bss->dropped_calls, __ATOMIC_RELAXED);
	if (time >= calls->stopped_at) {
		call_spans_end_all(calls, calls->stopped_at);
		warn_of_idle_words(calls);
	}
	calls->newly_lost += dropped - TAKE(calls->dropped_noted, dropped);
	calls->lost += calls->newly_lost;
	if (calls->newly_lost)
		add_note(calls, "calls-lost",
		         "traced calls were lost because the collector fell behind: narrow "
		         "--trace to functions that are called less often",
		         TAKE(calls->newly_lost, 0));
	if (TAKE(calls->guessed, 0))
		add_note(calls, "return-unseen",
		         "some traced calls were not seen to return (they threw, jumped "
		         "through a pointer, or were still running): they are counted, but "
		         "their times are lower bounds, marked as estimates",
		         0);
	for (uint32_t id = 1; id < interner_count(&calls->warnings); id++)
		add_note(calls, "not-traced", interner_text(&calls->warnings, id), 0);
	interner_release(&calls->warnings);
	calls->warnings = (struct interner){0};
}

static int load(struct calls *calls, const struct probes *probes, struct error *err)
{
	int result;

	calls->skeleton = calls_bpf__open();
	if (!calls->skeleton)
		return error_nomem(err);
	if (probes_share(probes, calls->skeleton->obj, err) < 0)
		return err->code;
	calls->skeleton->bss->collector_pid = getpid();
	result = calls_bpf__load(calls->skeleton);
	if (result < 0)
		return error_set(
			err, -ENOTSUP,
			"the kernel refused the program for --trace (%s): it needs Linux "
			"6.1 with CONFIG_UPROBE_EVENTS; FLAMEWELL_DEBUG=1 shows the reason",
			strerror(-result));
	calls->drops = &calls->skeleton->bss->dropped_records;
	calls->plan.sites_map = bpf_map__fd(calls->skeleton->maps.call_sites);
	return 0;
}

static int make_plan(struct calls *calls, const struct collect_options *options, struct error *err)
{
	struct plan *plan = &calls->plan;

	if (libraries_search(&plan->libraries, &plan->targets, options->program, options->pid,
	                     err) < 0)
		return err->code;
	MAP_FOREACH(entry, &calls->tracer->processes->by_pid)
		if (is_in_scope(calls, entry->pointer))
			note_process(calls, entry->pointer);
	while (plan->files.count < plan->libraries.list.count)
		if (plan_read_next(plan, err) < 0)
			return err->code;
	for (size_t i = 0; i < plan->targets.count; i++)
		if (plan_check_word(plan, i, err) < 0)
			return err->code;
	if (plan->skipped_count)
		warn(calls, "--trace skips %zu of the functions that match: %s",
		     plan->skipped_count, buffer_text(&plan->skipped));
	return 0;
}

int calls_new(const struct collect_options *options, const struct probes *probes,
              struct tracer *tracer, struct window *window, struct calls **ret, struct error *err)
{
	struct calls *calls;

	if (!*options->trace)
		return 0;
	calls = *ret = calloc(1, sizeof(*calls));
	if (!calls)
		return error_nomem(err);
	calls->tracer = tracer;
	calls->window = window;
	calls->is_system_wide = probes->config.scope == SCOPE_ALL &&
	                        probes->config.pid_namespace == INITIAL_PID_NAMESPACE;
	call_spans_init(calls);
	if (targets_parse(&calls->plan.targets, options->trace, err) < 0 ||
	    tracefs_open(&calls->tracefs, err) < 0 || load(calls, probes, err) < 0)
		return err->code;
	return make_plan(calls, options, err);
}

void calls_free(struct calls *calls)
{
	if (!calls)
		return;
	call_spans_release(calls);
	calls_detach(calls);
	tracefs_close(&calls->tracefs);
	plan_release(&calls->plan);
	interner_release(&calls->warnings);
	calls_bpf__destroy(calls->skeleton);
	free(calls);
}

uint64_t calls_lost(const struct calls *calls)
{
	return calls ? calls->lost : 0;
}

void calls_describe(const struct calls *calls, struct source_status *ret)
{
	*ret = (struct source_status){.name = "trace", .active = calls->plan.functions.count > 0};
	if (ret->active)
		(void)snprintf(ret->detail, sizeof(ret->detail),
		               "functions: %zu, uprobes: %zu; %" PRIu64 " calls so far",
		               calls->plan.functions.count, calls->plan.site_count, calls->traced);
	else
		(void)snprintf(ret->detail, sizeof(ret->detail), "waiting for a process to load %s",
		               calls->plan.targets.list[0].library);
}

int calls_check_machine(struct error *err)
{
	AUTO(tracefs_close) struct tracefs tracefs = {0};

	return tracefs_open(&tracefs, err);
}
