#include "collect/events/counting.h"

#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "collect/events/places.h"
#include "collect/events/pmus.h"

static const struct event_part *part_of(const struct counting *counting,
                                        const struct open_counter *counter)
{
	return &counting->list.all.items[counter->event].event.parts.items[counter->part];
}

/* A group cannot span PMUs that have CPUs of their own, so each of those gets a copy. */
static const char *group_key(const struct counting *counting, const struct event_part *part)
{
	return part->is_shared || !CPU_EQUAL(&part->cpus, &counting->online) ? part->pmu : "";
}

static int find_leader(const struct counting *counting, const struct open_counter *member)
{
	for (size_t i = counting->counters.count; member->group && i-- > 0;) {
		const struct open_counter *other = &counting->counters.items[i];

		if (other->place != member->place)
			break;
		if (other->leads && other->group == member->group && other->cpu == member->cpu &&
		    text_equal(group_key(counting, part_of(counting, other)),
		               group_key(counting, part_of(counting, member))))
			return other->fd;
	}
	return -1;
}

/* These happen in the kernel only: without it they would read 0. */
static bool needs_kernel(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_TRACEPOINT ||
	       (attr->type == PERF_TYPE_SOFTWARE &&
	        (attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
	         attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
	         attr->config == PERF_COUNT_SW_CGROUP_SWITCHES));
}

/* All places of an event must count the same levels, so only the first may settle for less. */
static int open_part(struct counting *counting, const struct open_counter *counter,
                     struct event_target target, struct error *err)
{
	struct event *event = &counting->list.all.items[counter->event].event;
	struct event_state *state = &counting->states[counter->event];
	struct event_part part = *part_of(counting, counter);
	struct error second;
	int fd;

	part.attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	part.attr.disabled = counter->leads;
	part.attr.pinned &= counter->leads;
	part.attr.inherit = target.pid >= 0 && !target.flags;
	part.attr.enable_on_exec =
		counter->leads && part.attr.inherit && counting->target.scope == COUNT_JOB;
	part.attr.exclude_kernel |= state->is_user_only;
	part.attr.exclude_hv |= state->is_user_only;
	fd = event_open(event, counting->root, &part, target, err);
	if (fd != -EPERM || state->is_open || event->has_levels || !part.attr.inherit ||
	    needs_kernel(&part.attr))
		return fd;
	part.attr.exclude_kernel = part.attr.exclude_hv = true;
	fd = event_open(event, counting->root, &part, target, &second);
	state->is_user_only = fd >= 0;
	if (fd >= 0 || part.is_core || fd == -EPERM)
		*err = second;
	else
		event->cause = CAUSE_PERMISSIONS;
	return fd;
}

static int add_counter(struct counting *counting, struct open_counter counter, struct error *err)
{
	struct listed_event *listed = &counting->list.all.items[counter.event];
	struct event_state *state = &counting->states[counter.event];
	const struct event_part *part = part_of(counting, &counter);
	struct event_target target = {.pid = counting->places.items[counter.place].tid,
	                              .cpu = counter.cpu,
	                              .group_fd = find_leader(counting, &counter)};
	enum event_cause first_cause = listed->event.cause;
	struct error refusal = {0};

	if (counting->target.scope == COUNT_CGROUP && !part->is_shared) {
		target.pid = counting->target.cgroup_fd;
		target.flags = PERF_FLAG_PID_CGROUP;
	}
	counter.leads = target.group_fd < 0;
	counter.fd = open_part(counting, &counter, target, &refusal);
	if (counter.fd >= 0 || listed->reason)
		listed->event.cause = first_cause;
	if (counter.fd < 0) {
		if (counter.fd == -ESRCH || counter.fd == -ENODEV || listed->reason)
			return 0;
		listed->reason = strdup(refusal.message);
		return listed->reason ? 0 : error_nomem(err);
	}
	state->is_open = true;
	CPU_OR(&state->cpus, &state->cpus, &part->cpus);
	if (ARRAY_PUSH(counting->counters, counter) == 0)
		return 0;
	(void)close(counter.fd);
	return error_nomem(err);
}

static int add_counters(struct counting *counting, struct open_counter counter, struct error *err)
{
	const struct count_place *place = &counting->places.items[counter.place];
	const struct event_part *part = part_of(counting, &counter);
	bool is_on_cpus = part->is_shared || counting->target.scope >= COUNT_CGROUP;

	counter.cpu = place->cpu;
	if (is_on_cpus != (place->tid < 0) || (is_on_cpus && !CPU_ISSET(place->cpu, &part->cpus)))
		return 0;
	if (is_on_cpus || counting->target.split != SPLIT_CPU)
		return add_counter(counting, counter, err);
	for (counter.cpu = 0; counter.cpu < CPU_SETSIZE; counter.cpu++)
		if (CPU_ISSET(counter.cpu, &part->cpus) && add_counter(counting, counter, err) < 0)
			return err->code;
	return 0;
}

static int open_place(struct counting *counting, uint32_t place, struct error *err)
{
	for (uint32_t event = 0; event < counting->list.all.count; event++) {
		const struct listed_event *listed = &counting->list.all.items[event];
		struct open_counter counter = {
			.event = event, .place = place, .group = listed->group};

		for (; counter.part < listed->event.parts.count; counter.part++)
			if (add_counters(counting, counter, err) < 0)
				return err->code;
	}
	return 0;
}

int counting_open(struct counting *counting, struct count_target target, struct error *err)
{
	counting->target = target;
	counting->online = cpus_online(counting->root);
	counting->states = calloc(counting->list.all.count + 1, sizeof(*counting->states));
	if (!counting->states)
		return error_nomem(err);
	if (places_find(counting, err) < 0)
		return err->code;
	for (uint32_t place = 0; place < counting->places.count; place++)
		if (open_place(counting, place, err) < 0)
			return err->code;
	for (size_t i = 0; i < counting->list.all.count; i++) {
		struct listed_event *listed = &counting->list.all.items[i];
		struct event_state *state = &counting->states[i];

		state->lacks_cpus = target.scope < COUNT_CGROUP &&
		                    !event_is_shared(&listed->event) &&
		                    !CPU_EQUAL(&state->cpus, &counting->online);
		state->counts_idle = target.scope == COUNT_MACHINE;
		if (state->is_open || listed->reason)
			continue;
		listed->event.cause = CAUSE_SCOPE;
		if (!(listed->reason = strdup("the process ended before it could be counted")))
			return error_nomem(err);
	}
	return 0;
}

void counting_start(struct counting *counting)
{
	ARRAY_FOREACH(counter, counting->counters)
		if (counter->leads && (counting->target.scope != COUNT_JOB ||
		                       counting->places.items[counter->place].tid < 0))
			(void)ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void counting_switch(struct counting *counting, bool on)
{
	ARRAY_FOREACH(counter, counting->counters)
		if (counter->leads)
			(void)ioctl(counter->fd,
			            on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void read_counter(struct open_counter *counter, struct event_state *state)
{
	struct counter_value now, last = counter->last;

	counter->step = (struct counter_value){0};
	if (read(counter->fd, &now, sizeof(now)) != sizeof(now)) {
		state->lost_counter = true;
		return;
	}
	counter->last = now;
	/* The step is then unknown, and counts as a time without a counter. */
	if (now.count < last.count || now.count - last.count > INT64_MAX) {
		state->ran_backwards = true;
		now.count = last.count;
		now.running = last.running;
	}
	counter->step = (struct counter_value){now.count - last.count,
	                                       now.enabled - MIN(last.enabled, now.enabled),
	                                       now.running - MIN(last.running, now.running)};
	counter->total.count += counter->step.count;
	counter->total.enabled += counter->step.enabled;
	counter->total.running += counter->step.running;
}

void counting_read(struct counting *counting)
{
	ARRAY_FOREACH(counter, counting->counters)
		read_counter(counter, &counting->states[counter->event]);
}

void counting_release(struct counting *counting)
{
	ARRAY_FOREACH(counter, counting->counters)
		(void)close(counter->fd);
	ARRAY_FREE(counting->counters);
	ARRAY_FREE(counting->places);
	free(TAKE_PTR(counting->states));
	event_list_release(&counting->list);
}
