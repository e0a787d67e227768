#include "collect/events/history.h"

#include <math.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "collect/events/doubts.h"

#define FIRST_PID_NAMESPACE_INODE 0xeffffffc
/* Means weigh all points alike, so they should span about the same time. */
#define MIN_STEP_NS (NS_PER_SECOND / 2)
#define DECIMALS 4

struct writer {
	struct window *window;
	struct labels labels;
	int64_t time;
};

/* Counters on whole CPUs would take in the tasks outside a PID namespace. */
static struct count_target target_of(const struct scope *scope)
{
	struct stat own;

	if (scope->kind == SCOPE_CGROUP)
		return (struct count_target){COUNT_CGROUP, .cgroup_fd = scope->cgroup_fd};
	if (scope->kind == SCOPE_PIDS)
		return (struct count_target){scope->is_new ? COUNT_JOB : COUNT_PROCESS,
		                             .pid = scope->pid};
	if (stat("/proc/self/ns/pid", &own) == 0 && own.st_ino != FIRST_PID_NAMESPACE_INODE)
		return (struct count_target){.scope = COUNT_NAMESPACE};
	return (struct count_target){.scope = COUNT_MACHINE};
}

static void log_doubt(const char *code, const char *message, void *context)
{
	(void)code, (void)context;
	log_warning("%s", message);
}

int event_history_open(struct event_history *history, const char *events, const struct scope *scope,
                       struct error *err)
{
	struct counting *counting = &history->counting;

	event_history_release(history);
	if (!*events)
		return 0;
	counting->root = "";
	if (event_list_parse(&counting->list, "", events, err) < 0 ||
	    counting_open(counting, target_of(scope), err) < 0)
		return err->code;
	/* A job's recording tells its notes when it ends. */
	if (!scope->is_new)
		doubts_tell(counting, &(struct tally){0}, log_doubt, NULL);
	return 0;
}

void event_history_switch(struct event_history *history, bool on)
{
	if (!history->counting.list.all.count || TAKE(history->is_on, on) == on)
		return;
	/* A job's exec starts its counters even during a pause. What they counted then is dropped.
	 */
	counting_read(&history->counting);
	counting_switch(&history->counting, on);
	history->last_read = monotonic_now();
}

static void add_point(const struct writer *writer, const char *name, const char *unit,
                      const char *event, double value)
{
	struct batch *batch = writer->window->batch;
	AUTO(buffer_release) struct buffer labels = {0};
	struct counter_key key = {.scale = DECIMALS};

	value = round(value * pow(10, DECIMALS));
	if (!(value < (double)INT64_MAX))
		return;
	labels_set_all(&labels, writer->labels);
	if (event)
		labels_set(&labels, "event", event);
	batch->failed |= labels.failed;
	key.name = batch_string(batch, name);
	key.unit = batch_string(batch, unit);
	key.labels = batch_labels(batch, labels_in(&labels));
	batch_add_point(batch, batch_counter(batch, &key), writer->time, (int64_t)value);
}

static void note_doubt(const char *code, const char *message, void *context)
{
	const struct writer *writer = context;

	window_add_note(writer->window, COUNTERS_TOPIC, writer->labels, code, message, 0);
}

static void write_tally(const struct writer *writer, const struct tally *tally)
{
	ARRAY_FOREACH(row, tally->rows) {
		const struct event *event = &row->listed->event;
		char name[EVENT_NAME_SIZE + 8], unit[sizeof(event->unit) + 8];

		(void)snprintf(name, sizeof(name), "event:%s", event->name);
		(void)snprintf(unit, sizeof(unit), "%s/s", *event->unit ? event->unit : "count");
		if (!isnan(row->value))
			add_point(writer, name, unit, NULL,
			          row->value * NS_PER_SECOND / (double)tally->elapsed);
	}
	ARRAY_FOREACH(figure, tally->figures) {
		bool is_share = text_equal(figure->unit, "share");

		add_point(writer, figure->name, is_share ? "percent" : figure->unit,
		          figure->row->listed->event.name, figure->value * (is_share ? 100 : 1));
	}
}

void event_history_flush(struct event_history *history, struct window *window, struct labels labels)
{
	AUTO(tally_release) struct tally tally = {0};
	struct writer writer = {window, labels, 0};
	int64_t began = history->last_read;
	struct error err;

	if (!history->is_on)
		return;
	history->last_read = monotonic_now();
	counting_read(&history->counting);
	/* A window that is closed late has its reading after its end. */
	writer.time =
		MAX(MIN(began, window->ends - 1) + window->clock_offset, window->batch->start);
	if (tally_make(&tally, &history->counting, TALLY_STEP, MAX(history->last_read - began, 1),
	               &err) < 0) {
		window->batch->failed = true;
		return;
	}
	write_tally(&writer, &tally);
	doubts_tell(&history->counting, &tally, note_doubt, &writer);
	for (size_t i = 0; i < history->counting.list.all.count; i++)
		history->counting.states[i].ran_backwards = false;
}

void event_history_tick(struct event_history *history, struct window *window, struct labels labels)
{
	int64_t now = monotonic_now();

	if (now - history->last_read >= MIN_STEP_NS && window->ends - now >= MIN_STEP_NS)
		event_history_flush(history, window, labels);
}

void event_history_status(const struct event_history *history, struct source_status *ret)
{
	const struct counting *counting = &history->counting;
	const struct listed_event *missing = NULL;
	AUTO(buffer_release) struct buffer text = {0};
	size_t open = 0;

	for (size_t i = 0; i < counting->list.all.count; i++) {
		open += counting->states[i].is_open;
		if (!missing && counting->list.all.items[i].reason)
			missing = &counting->list.all.items[i];
	}
	buffer_printf(&text, "counting %zu of %zu events", open, counting->list.all.count);
	if (missing)
		buffer_printf(&text, "; %s: %s", missing->event.name, missing->reason);
	*ret = (struct source_status){.name = "event-counts", .active = open > 0};
	text_copy(ret->detail, sizeof(ret->detail), buffer_text(&text));
}

void event_history_release(struct event_history *history)
{
	counting_release(&history->counting);
	*history = (struct event_history){0};
}
