#include "collect/events/doubts.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

#define MIN_JUDGED_NS (50 * NS_PER_MS)
#define MAX_NAMES_SHOWN 8

struct doubt {
	const char *code, *verdict, *reason;
	struct buffer names;
	size_t count;
	const struct listed_event *last;
};

struct doubts {
	ARRAY(struct doubt) all;
};

static void add(struct doubts *doubts, const struct listed_event *listed, struct doubt new)
{
	struct doubt *doubt = NULL;

	ARRAY_FOREACH(old, doubts->all)
		if (text_equal(old->code, new.code) && text_equal(old->reason, new.reason))
			doubt = old;
	if (!doubt && ARRAY_PUSH(doubts->all, new) < 0)
		return;
	doubt = doubt ?: &ARRAY_LAST(doubts->all);
	if (doubt->last != listed && doubt->count++ < MAX_NAMES_SHOWN)
		buffer_printf(&doubt->names, "%s%s", doubt->last ? ", " : "", listed->event.name);
	doubt->last = listed;
}

#define DOUBT(code_, verdict_, reason_)                                                            \
	add(doubts, listed,                                                                        \
	    (struct doubt){.code = (code_), .verdict = (verdict_), .reason = (reason_)})

/* The floors are a hundredth of what the slowest CPU does. An idle CPU may do next to nothing. */
static bool is_implausible(const struct listed_event *listed, const struct event_state *state,
                           double value, double running)
{
	static const struct {
		const char *generic;
		double per_second;
	} floors[] = {{"cycles", 1e6},
	              {"ref-cycles", 1e5},
	              {"instructions", 1e5},
	              {"branches", 1e4},
	              {"L1-dcache-loads", 1e4}};
	const struct perf_event_attr *attr = &listed->event.parts.items[0].attr;
	bool sees_all = !state->counts_idle && !state->is_user_only && !attr->exclude_kernel;

	if (running < MIN_JUDGED_NS || attr->exclude_user || attr->exclude_host)
		return false;
	for (size_t i = 0; i < COUNT_OF(floors); i++)
		if (text_equal(listed->event.generic, floors[i].generic))
			return sees_all ? value < floors[i].per_second * running / NS_PER_SECOND
			                : value == 0;
	return false;
}

static void doubt_event(struct doubts *doubts, const struct counting *counting,
                        const struct tally *tally, size_t index)
{
	const struct listed_event *listed = &counting->list.all.items[index];
	const struct event_state *state = &counting->states[index];
	double value = 0, running = 0;

	if (!state->is_open) {
		DOUBT("event-missing", "not counted", listed->reason);
		return;
	}
	ARRAY_FOREACH(row, tally->rows) {
		if (row->listed != listed)
			continue;
		if (isnan(row->value)) {
			DOUBT("event-missing", "not counted", tally_row_reason(row));
			continue;
		}
		if (row->is_partial)
			DOUBT("event-partial", "counted in part", tally_row_reason(row));
		if (row->is_scaled && !state->ran_backwards)
			DOUBT("event-scaled", "estimated",
			      "there are more events than counters, so they took turns and are "
			      "scaled up; flamewell events --check finds a set that fits");
		value += row->value;
		running += row->running;
	}
	if (state->ran_backwards)
		DOUBT("event-backwards", "unreliable",
		      "the counter ran backwards, and that step is left out; a hypervisor or "
		      "firmware may have reset it");
	if (is_implausible(listed, state, value, running))
		DOUBT("event-implausible", "implausibly low for the time run",
		      "a hypervisor, firmware or a debugger may have stopped the counter, so do "
		      "not "
		      "trust it");
	if (state->is_user_only && !text_ends_with(listed->event.generic, "-clock"))
		DOUBT("event-user-only", "counted in user space only",
		      "to count in the kernel too, run with sudo or set kernel.perf_event_paranoid "
		      "to 1");
	if (event_is_shared(&listed->event) && counting->target.scope != COUNT_MACHINE)
		DOUBT("event-shared", "counted for the whole machine",
		      "the PMU cannot tell processes apart");
}

void doubts_tell(const struct counting *counting, const struct tally *tally, doubt_sink *sink,
                 void *context)
{
	AUTO(array_release) struct doubts doubts = {0};

	for (size_t i = 0; i < counting->list.all.count; i++)
		doubt_event(&doubts, counting, tally, i);
	ARRAY_FOREACH(doubt, doubts.all) {
		if (doubt->count > MAX_NAMES_SHOWN)
			buffer_printf(&doubt->names, " and %zu more",
			              doubt->count - MAX_NAMES_SHOWN);
		buffer_printf(&doubt->names, ": %s: %s", doubt->verdict, doubt->reason);
		sink(doubt->code, buffer_text(&doubt->names), context);
		buffer_release(&doubt->names);
	}
}
