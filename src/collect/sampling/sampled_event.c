#include "collect/sampling/sampled_event.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "bpf/sampling_abi.h"

static bool is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
	                                            attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static enum event_trigger set_trigger(struct perf_event_attr *attr, unsigned frequency)
{
	attr->disabled = 1;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	if (is_clock(attr)) {
		/* For all the tasks of a CPU, the two clocks are one. */
		attr->config = PERF_COUNT_SW_CPU_CLOCK;
		attr->sample_period = NS_PER_SECOND / frequency;
		return TRIGGER_PERIOD;
	}
	if (attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT) {
		attr->sample_period = 1;
		return attr->type == PERF_TYPE_SOFTWARE ? TRIGGER_EVERY_HIT : TRIGGER_TRACEPOINT;
	}
	attr->freq = 1;
	attr->sample_freq = frequency;
	/* With a precise event, the kernel gives a program no stack unless the sample has one. */
	attr->sample_type = PERF_SAMPLE_PERIOD | (attr->precise_ip ? PERF_SAMPLE_CALLCHAIN : 0);
	return TRIGGER_PERIOD;
}

static int open_part(struct sampled_event *sampled, struct event_part *part, unsigned frequency,
                     struct error *err)
{
	if (part->is_shared)
		return error_set(err, -ENOTSUP,
		                 "it belongs to a package or a device, which cannot tell tasks "
		                 "apart: count it with flamewell stat --all");
	sampled->trigger = set_trigger(&part->attr, frequency);
	if (sampled->trigger == TRIGGER_TRACEPOINT && sampled->event.has_levels)
		return error_set(err, -EINVAL, "a tracepoint takes no modifier: leave it out");
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		int fd;

		if (!CPU_ISSET(cpu, &part->cpus))
			continue;
		fd = event_open(&sampled->event, "", part, (struct event_target){-1, cpu, -1, 0},
		                err);
		if (fd == -ENODEV)
			continue;
		if (fd < 0)
			return fd;
		if (ARRAY_PUSH(sampled->taps, (struct event_tap){.fd = fd, .link = -1}) < 0) {
			(void)close(fd);
			return error_nomem(err);
		}
		if (sampled->trigger == TRIGGER_TRACEPOINT)
			break;
	}
	return 0;
}

static int open_parts(struct sampled_event *sampled, unsigned frequency, struct error *err)
{
	ARRAY_FOREACH(part, sampled->event.parts)
		if (open_part(sampled, part, frequency, err) < 0)
			return err->code;
	return sampled->taps.count ? 0 : error_set(err, -ENODEV, "none of its CPUs is online");
}

int sampled_event_open(struct sampled_event *sampled, const char *name, unsigned frequency,
                       struct error *err)
{
	if (event_resolve(&sampled->event, "", name, err) < 0 ||
	    open_parts(sampled, frequency, err) < 0)
		return error_set(err, err->code, "cannot sample event:%s: %s", name, err->message);
	return 0;
}

void sampled_event_close(struct sampled_event *sampled)
{
	ARRAY_FOREACH(tap, sampled->taps) {
		closep(&tap->link);
		closep(&tap->fd);
	}
	free(sampled->taps.items);
	event_release(&sampled->event);
	*sampled = (struct sampled_event){0};
}

int sampled_event_start(struct sampled_event *sampled, int program, unsigned stream,
                        struct error *err)
{
	LIBBPF_OPTS(bpf_link_create_opts, options,
	            .perf_event.bpf_cookie =
	                    stream | (sampled->trigger == TRIGGER_PERIOD ? 0 : COOKIE_EVERY_HIT));

	ARRAY_FOREACH(tap, sampled->taps) {
		if (tap->link < 0)
			tap->link = bpf_link_create(program, tap->fd, BPF_PERF_EVENT, &options);
		/* A tracepoint runs its programs whether or not the event is enabled. */
		if (tap->link < 0 || (sampled->trigger != TRIGGER_TRACEPOINT &&
		                      ioctl(tap->fd, PERF_EVENT_IOC_ENABLE, 0) < 0))
			return error_set(
				err, system_error(),
				"the kernel runs no BPF program on event:%s (%m): count it "
				"with flamewell stat",
				sampled->event.name);
	}
	return 0;
}

void sampled_event_stop(struct sampled_event *sampled)
{
	ARRAY_FOREACH(tap, sampled->taps) {
		if (sampled->trigger == TRIGGER_TRACEPOINT)
			closep(&tap->link);
		else
			(void)ioctl(tap->fd, PERF_EVENT_IOC_DISABLE, 0);
	}
}

double sampled_event_running_share(struct sampled_event *sampled)
{
	uint64_t enabled = 0, running = 0;

	if (sampled->trigger != TRIGGER_PERIOD)
		return 1;
	ARRAY_FOREACH(tap, sampled->taps) {
		struct {
			uint64_t value, enabled, running;
		} reading;

		if (read(tap->fd, &reading, sizeof(reading)) != sizeof(reading))
			continue;
		enabled += reading.enabled - TAKE(tap->enabled, reading.enabled);
		running += reading.running - TAKE(tap->running, reading.running);
	}
	return enabled ? (double)running / (double)enabled : 1;
}
