/*
 * The collector's loop. It sleeps until a window ends, a second passes or something is urgent: a
 * process event, a missing table, a filling ring. Records in the ring are in causal order, and
 * before each the process events up to its time are applied, so a sample always meets the mappings
 * that it was taken with.
 */
#include "collect/collector.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "base/io.h"
#include "base/text.h"
#include "collect/counters/counters.h"
#include "collect/gpu/activity.h"
#include "collect/gpu/sources.h"
#include "collect/jit/late.h"
#include "collect/probes.h"
#include "collect/requirements.h"
#include "collect/tracer.h"
#include "collect/windows.h"

#define TICK_NS NS_PER_SECOND
/* A build makes thousands of events a second. After a burst, they are read in rounds. */
#define WAKE_INTERVAL_NS (4 * NS_PER_MS)
#define WAKE_BURST 32
/* Indexes that arrive in a flood of copies are what ends it, so they must not wait behind it. */
#define RECORDS_PER_PASS 128
#define PASS_OVER (-EAGAIN)
#define MAX_RECORDING_BACKLOG_NS (5 * NS_PER_MINUTE)
#define WATCHED 1

struct collector {
	const struct collect_options *options;
	batch_sink *sink;
	void *sink_context;
	int poller;
	struct ring_buffer *ring;
	struct scope scope;
	struct probes probes;
	struct sideband sideband;
	struct tables tables;
	struct images images;
	struct processes processes;
	struct kernel_code kernel;
	struct tracer tracer;
	struct windows windows;
	struct late_windows late;
	struct gpu_sources gpu_sources;
	struct gpu_activity gpu;
	struct gpu_counters counters;
	struct collect_status status;
	size_t records_in_pass;
	int64_t swept_at, wake_debt_until;
	uint64_t drops_noted;
	uint64_t gpu_skipped;
	bool is_finishing;
};

static void handle_event(const struct process_event *event, void *context)
{
	struct collector *c = context;

	if (event->kind == EVENT_KERNEL_CODE)
		kallsyms_add_jitted(&c->kernel.kallsyms, event->file.start, event->file.end,
		                    event->file.path);
	processes_handle(&c->processes, event);
	gpu_counters_handle(&c->counters, &c->processes, event);
}

static void note_losses(struct collector *c)
{
	uint64_t drops = probes_dropped(&c->probes, DROPPED_CPU_SAMPLES);

	if (drops > c->drops_noted)
		window_add_note(&c->windows.open, "cpu", labels_in(&c->processes.owners.common),
		                "ring-full",
		                "samples were lost because the collector fell behind: lower --freq",
		                drops - c->drops_noted);
	c->drops_noted = drops;
}

static int close_window(struct collector *c, int64_t time)
{
	note_losses(c);
	c->gpu_skipped = MAX(c->gpu_skipped, gpu_sources_skipped(&c->gpu_sources));
	gpu_activity_close_window(
		&c->gpu, probes_dropped(&c->probes, DROPPED_GPU_SUBMISSIONS) + c->gpu_skipped,
		c->is_finishing ? INT64_MAX : time - GPU_JOB_TIMEOUT_NS);
	gpu_counters_flush(&c->counters, &c->processes, &c->windows.open, time);
	tracer_forget_recent(&c->tracer);
	return windows_close(&c->windows, time);
}

static int advance_windows(struct collector *c, int64_t time)
{
	while (time >= c->windows.open.ends) {
		int64_t boundary = c->windows.open.ends;

		if (close_window(c, boundary) < 0 || windows_open(&c->windows, boundary) < 0)
			return -ENOMEM;
	}
	return 0;
}

static void handle_cpu_sample(struct collector *c, const struct stack_record *record)
{
	struct trace *trace = tracer_trace(&c->tracer, record);

	if (!trace)
		return;
	window_add_cpu_sample(&c->windows.open, trace, (int64_t)record->header.time,
	                      NS_PER_SECOND / c->options->frequency, (int64_t)record->period);
	trace_drop(trace);
	if (record->start_stack && record->header.time - record->started > NS_PER_SECOND) {
		c->status.settled++;
		c->status.settled_in_kernel +=
			record->end != WALK_NO_TABLE && record->end != WALK_RING_FULL;
	}
}

static int handle_record(void *context, void *data, size_t size)
{
	const struct record_header *header = data;
	struct collector *c = context;

	if (python_arrivals_take(&c->tracer.python, header, size))
		return 0;
	if (header->type == RECORD_RESUME || header->type == RECORD_STACK_PAGE ||
	    header->type == RECORD_LEAF) {
		tracer_take_copy(&c->tracer, header);
		return 0;
	}
	sideband_deliver(&c->sideband, (int64_t)header->time, handle_event, c);
	if (advance_windows(c, (int64_t)header->time) < 0)
		return -ENOMEM;
	if (header->type == RECORD_CPU_SAMPLE)
		handle_cpu_sample(c, data);
	else if (header->type == RECORD_GPU_STACK)
		gpu_activity_take_stack(&c->gpu, header, tracer_trace(&c->tracer, data));
	else
		gpu_activity_take_event(&c->gpu, data, size);
	return ++c->records_in_pass < RECORDS_PER_PASS ? 0 : PASS_OVER;
}

static bool is_whole(const struct batch *batch, uint32_t stack)
{
	struct tree_node node = tree_get(&batch->tree, stack);

	while (node.parent && tree_get(&batch->tree, node.parent).parent)
		node = tree_get(&batch->tree, node.parent);
	return frame_table_get(&batch->frames, node.frame).kind != FRAME_INCOMPLETE;
}

static void count_samples(struct collect_status *status, const struct batch *batch)
{
	ARRAY_FOREACH(series, batch->series) {
		if (series->key.type != batch->default_type)
			continue;
		ARRAY_FOREACH(sample, series->samples) {
			status->samples += sample->count;
			status->whole += is_whole(batch, sample->stack) ? sample->count : 0;
		}
	}
}

static int deliver(struct collector *c, const struct batch *batch, struct error *err)
{
	if (batch_failed(batch))
		return error_nomem(err);
	count_samples(&c->status, batch);
	return c->sink(batch, c->sink_context, err) < 0 ? err->code : 0;
}

static int deliver_windows(struct collector *c, int64_t overdue, struct error *err)
{
	while (c->windows.closed.count) {
		AUTO(batch_freep) struct batch *batch = NULL;

		kallsyms_age(&c->kernel.kallsyms);
		batch = windows_take(&c->windows, overdue);
		if (!batch)
			break;
		late_windows_offer(&c->late, &c->processes.jits, &batch);
		if (batch && deliver(c, batch, err) < 0)
			return err->code;
	}
	return 0;
}

/* Returns 1 if more may be due. */
static int deliver_late_window(struct collector *c, struct error *err)
{
	AUTO(batch_freep) struct batch *batch = NULL;
	int more = late_windows_take(&c->late, &c->processes.jits, &batch, err);

	return batch && deliver(c, batch, err) < 0 ? err->code : more;
}

static int deliver_late_windows(struct collector *c, struct error *err)
{
	int more;

	while ((more = deliver_late_window(c, err)) > 0)
		;
	return more;
}

/* Returns 1 if the ring holds more. */
static int drain(struct collector *c, struct error *err)
{
	int64_t now = monotonic_now();
	int result;

	if (images_receive(&c->images))
		tracer_resume(&c->tracer);
	jits_poll(&c->processes.jits);
	c->records_in_pass = 0;
	result = ring_buffer__consume(c->ring);
	if (result == PASS_OVER)
		return 1;
	if (result < 0 || advance_windows(c, now) < 0)
		return error_nomem(err);
	sideband_deliver(&c->sideband, now, handle_event, c);
	if (now - c->swept_at >= TICK_NS) {
		c->swept_at = now;
		processes_sweep(&c->processes, now);
		images_sweep(&c->images, now);
		if (c->options->gpu_types)
			gpu_counters_tick(&c->counters, &c->processes, now);
		gpu_sources_poll(&c->gpu_sources);
		if (windows_clock_jumped(&c->windows) &&
		    (close_window(c, now) < 0 || windows_open(&c->windows, now) < 0))
			return error_nomem(err);
	}
	return 0;
}

static void pace_wakeups(struct collector *c)
{
	int64_t now = monotonic_now();

	c->wake_debt_until =
		MAX(c->wake_debt_until, now - WAKE_BURST * WAKE_INTERVAL_NS) + WAKE_INTERVAL_NS;
	if (c->wake_debt_until > now)
		(void)usleep((c->wake_debt_until - now) / NS_PER_US);
}

/* Returns whether a watched descriptor is readable. */
static bool wait_until(struct collector *c, int64_t time)
{
	struct epoll_event events[64];
	int64_t left = MIN(time, c->processes.jits.next_poll) - monotonic_now();
	int count = epoll_wait(c->poller, events, COUNT_OF(events),
	                       left > 0 ? (int)(left / NS_PER_MS) + 1 : 0);

	for (int i = 0; i < count; i++)
		if (events[i].data.u32 == WATCHED)
			return true;
	return false;
}

int collector_run(struct collector *c, int64_t deadline, struct error *err)
{
	int64_t patience =
		c->options->origin == ORIGIN_DAEMON ? c->options->window : MAX_RECORDING_BACKLOG_NS;

	for (;;) {
		int more = drain(c, err);
		int64_t now = monotonic_now();

		if (more < 0 || deliver_windows(c, now - patience, err) < 0 ||
		    (!more && (more = deliver_late_window(c, err)) < 0))
			return err->code;
		if (now >= deadline)
			return 0;
		if (!more)
			pace_wakeups(c);
		if (wait_until(c, more ? now
		                       : MIN(MIN(deadline, c->windows.open.ends), now + TICK_NS)))
			return 1;
	}
}

int collector_finish(struct collector *c, int64_t patience, struct error *err)
{
	int64_t deadline = monotonic_now() + patience;
	int more;

	probes_stop_sampling(&c->probes);
	c->gpu_skipped = gpu_sources_skipped(&c->gpu_sources);
	gpu_sources_stop(&c->gpu_sources);
	while ((more = drain(c, err)) > 0)
		;
	c->is_finishing = true;
	if (more < 0 || close_window(c, monotonic_now()) < 0)
		return error_nomem(err);
	jits_finish(&c->processes.jits, deadline);
	while (deliver_windows(c, monotonic_now() < deadline ? INT64_MIN : INT64_MAX, err) == 0) {
		if (!c->windows.closed.count)
			return deliver_late_windows(c, err);
		images_wait(&c->images, deadline);
		if (images_receive(&c->images))
			tracer_resume(&c->tracer);
	}
	return err->code;
}

static int watch(struct collector *c, int fd, uint32_t events, uint32_t tag, struct error *err)
{
	struct epoll_event event = {.events = events, .data.u32 = tag};

	if (epoll_ctl(c->poller, EPOLL_CTL_ADD, fd, &event) < 0)
		return error_set(err, system_error(), "cannot watch a descriptor: %m");
	return 0;
}

int collector_watch(struct collector *c, int fd, struct error *err)
{
	return watch(c, fd, EPOLLIN, WATCHED, err);
}

static int label_run(struct collector *c, struct error *err)
{
	struct buffer *labels = &c->processes.owners.common;
	struct utsname system = {0};

	(void)uname(&system);
	labels_set(labels, "host", system.nodename);
	labels_set_all(labels, labels_in(&c->options->labels));
	c->windows.options = c->options;
	c->windows.host = labels_get(labels_in(labels), "host");
	return labels->failed ? error_nomem(err) : run_id_generate(c->windows.run, err);
}

/* Each CPU takes two, and a build holds hundreds of files for a moment. */
static void allow_many_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &limit);
	}
}

/* Events are listened to before /proc is read, so that nothing falls between the two. */
static int start(struct collector *c, struct error *err)
{
	const struct collect_options *options = c->options;

	if (require_own_proc(err) < 0 || scope_open(&c->scope, options, err) < 0 ||
	    require_privileges(err) < 0 || require_btf(err) < 0 ||
	    require_sample_rate(options->frequency, err) < 0 || label_run(c, err) < 0)
		return err->code;
	allow_many_descriptors();
	c->poller = epoll_create1(EPOLL_CLOEXEC);
	if (images_start(&c->images, &c->tables, c->poller, err) < 0 ||
	    debug_jobs_start(&c->images.debug, options, c->poller, err) < 0 ||
	    probes_load(&c->probes, options, &c->scope, &c->tables, err) < 0 ||
	    watch(c, c->probes.ring_fd, EPOLLIN | EPOLLET, 0, err) < 0)
		return err->code;
	c->ring = ring_buffer__new(c->probes.ring_fd, handle_record, c, NULL);
	if (!c->ring)
		return error_set(err, system_error(), "cannot map the sample buffer: %m");
	kernel_code_init(&c->kernel);
	gpu_activity_init(&c->gpu, &c->windows.open, labels_in(&c->processes.owners.common),
	                  options->gpu_types);
	if (options->gpu_types)
		gpu_sources_start(&c->gpu_sources, &c->probes, &c->kernel.kallsyms);
	/* A driver's frames are sure to come, and a pause to name them later could lose jobs. */
	if (c->gpu_sources.sources[SOURCE_FENCE].object && !options->without_cpu)
		kallsyms_refresh(&c->kernel.kallsyms);
	if (sideband_open(&c->sideband, c->poller, err) < 0)
		return err->code;
	processes_read_existing(&c->processes);
	if (windows_open(&c->windows, monotonic_now()) < 0)
		return error_nomem(err);
	return options->without_cpu ? 0
	                            : probes_start_sampling(&c->probes, options->frequency, err);
}

int collector_start(const struct collect_options *options, batch_sink *sink, void *context,
                    struct collector **ret, struct error *err)
{
	AUTO(collector_freep) struct collector *c = calloc(1, sizeof(*c));

	if (!c)
		return error_nomem(err);
	c->options = options;
	c->sink = sink;
	c->sink_context = context;
	c->poller = -1;
	c->processes = (struct processes){.images = &c->images, .scope = &c->scope};
	c->processes.jits.options = options;
	c->tracer = (struct tracer){.processes = &c->processes, .kernel = &c->kernel};
	if (start(c, err) < 0)
		return err->code;
	*ret = TAKE_PTR(c);
	return 0;
}

void collector_free(struct collector *c)
{
	if (!c)
		return;
	/* Closing the maps frees all that is in them. */
	c->tables.enabled = false;
	gpu_sources_stop(&c->gpu_sources);
	gpu_activity_release(&c->gpu);
	gpu_counters_release(&c->counters);
	windows_release(&c->windows);
	late_windows_release(&c->late);
	tracer_release(&c->tracer);
	processes_release(&c->processes);
	images_release(&c->images);
	ARRAY_FREE(c->tables.loaded);
	kallsyms_release(&c->kernel.kallsyms);
	sideband_close(&c->sideband);
	ring_buffer__free(c->ring);
	probes_close(&c->probes);
	scope_close(&c->scope);
	closep(&c->poller);
	free(c);
}

static const char *unwinding_text(const struct collector *c)
{
	if (c->probes.walker_refused)
		return "from stack copies, because this kernel refused the in-kernel walker; Linux "
		       "6.1 or later takes it";
	if (c->options->unwind == UNWIND_FP)
		return "by frame pointers";
	return c->options->unwind == UNWIND_COPY ? "from stack copies" : "in the kernel";
}

const struct collect_status *collector_status(struct collector *c)
{
	struct collect_status *status = &c->status;
	struct source_status *cpu = &status->sources[0];
	AUTO(buffer_release) struct buffer memory = {0};
	unsigned long long resident_pages = 0;

	if (io_read_file(&memory, KIB, "/proc/self/statm") == 0)
		(void)sscanf(memory.data, "%*u %llu", &resident_pages);
	status->lost = c->drops_noted + c->gpu.lost;
	status->cpu_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	status->memory_bytes = resident_pages * getpagesize();
	status->bpf_bytes = probes_fixed_bytes(&c->probes) +
	                    (c->tables.table_pages + c->tables.space_pages) * 4 * KIB;
	*cpu = (struct source_status){.name = "cpu", .active = !c->options->without_cpu};
	(void)snprintf(cpu->detail, sizeof(cpu->detail),
	               "%u samples a second on each CPU, unwound %s", c->options->frequency,
	               unwinding_text(c));
	gpu_sources_describe(&c->gpu_sources, &status->sources[1]);
	status->source_count = 2;
	if (c->options->gpu_types)
		gpu_counters_status(&c->counters, &status->sources[status->source_count++]);
	return status;
}
