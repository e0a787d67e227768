#include "collect/events/fit.h"

#include <math.h>
#include <unistd.h>

#include "base/clock.h"

/* Several of the kernel's turns, which are one to four milliseconds each. */
#define TRIAL_NS (20 * NS_PER_MS)

static bool takes_counter(const struct event *event)
{
	return event->parts.count && (event->parts.items[0].is_core || event_is_shared(event));
}

/* The kernel refuses the member that would overfill a group. Returns 1 if any had to move on. */
static int try_sets(struct fit *fit, const char *events, unsigned *moves, struct error *err)
{
	struct counting *counting = &fit->counting;
	struct count_target self = {.scope = COUNT_JOB, .pid = gettid()};
	int moved = 0;

	counting_release(counting);
	if (event_list_parse(&counting->list, counting->root, events, err) < 0)
		return err->code;
	for (size_t i = 0; i < counting->list.all.count; i++) {
		struct listed_event *listed = &counting->list.all.items[i];

		listed->group = takes_counter(&listed->event) ? 1 + moves[i] : 0;
	}
	if (counting_open(counting, self, err) < 0)
		return err->code;
	for (size_t i = 0; i < counting->list.all.count; i++) {
		if (counting->list.all.items[i].event.cause == CAUSE_GROUP) {
			moves[i]++;
			moved = 1;
		}
	}
	return moved;
}

int fit_check(struct fit *ret, const char *root, const char *events, struct error *err)
{
	unsigned moves[MAX_LISTED_EVENTS] = {0};
	int status;

	*ret = (struct fit){.counting.root = root};
	do {
		ret->sets++;
		status = try_sets(ret, events, moves, err);
	} while (status > 0 && ret->sets < MAX_LISTED_EVENTS);
	if (status < 0)
		return status;
	/* Only a run shows the counters that others hold, such as the NMI watchdog. */
	counting_switch(&ret->counting, true);
	for (int64_t until = clock_read(CLOCK_THREAD_CPUTIME_ID) + TRIAL_NS;
	     clock_read(CLOCK_THREAD_CPUTIME_ID) < until;)
		;
	counting_read(&ret->counting);
	if (tally_make(&ret->tally, &ret->counting, TALLY_TOTAL, 0, err) < 0)
		return err->code;
	ret->fits = true;
	ARRAY_FOREACH(row, ret->tally.rows)
		ret->fits &= !fit_obstacle(ret, row);
	return 0;
}

void fit_release(struct fit *fit)
{
	tally_release(&fit->tally);
	counting_release(&fit->counting);
}

const char *fit_obstacle(const struct fit *fit, const struct tally_row *row)
{
	if (row->listed->reason)
		return row->listed->reason;
	if (row->listed->group > 1)
		return "the events before it take all the counters that it could use";
	if (fit->sets == 1 && !row->state->lacks_cpus && (isnan(row->value) || row->is_scaled))
		return "something else holds some of the counters: stop other profilers, or free "
		       "one with sysctl kernel.nmi_watchdog=0";
	return NULL;
}
