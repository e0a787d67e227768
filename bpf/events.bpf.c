// SPDX-License-Identifier: GPL-2.0-only
/* Samples stacks on perf's events. */
#include "bpf/sampling.bpf.h"

char LICENSE[] SEC("license") = "GPL";

INLINE void sample(void *context, __u64 period, int in_kernel, __u32 slot)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = scope_current_pid(task), stream;
	__u64 cookie;

	if (!pid)
		return;
	cookie = bpf_get_attach_cookie(context);
	stream = cookie % COOKIE_EVERY_HIT;
	if (cookie & COOKIE_EVERY_HIT)
		period = thinned_weight(stream, 1);
	if (!period)
		return;
	send_weighed(context, (struct weighed_sample){
				      .task = task,
				      .pid = pid,
				      .stream = stream,
				      .slot = slot,
				      .weight = period,
				      .with_kernel = in_kernel && stream != STREAM_PAGE_FAULTS,
				      .interrupted_kernel = in_kernel && slot == TIMER_SLOT &&
	                                                    stream != STREAM_PAGE_FAULTS,
				      .can_read = !(in_kernel && config.user_reads_can_hang),
			      });
}

/* The kernel never nests programs of this type, so it can share the timer's slot. */
SEC("perf_event")
int sample_event(struct bpf_perf_event_data *context)
{
	sample(context, context->sample_period, (__s64)context->regs.ip < 0, TIMER_SLOT);
	return 0;
}

SEC("tracepoint")
int sample_tracepoint(void *context)
{
	sample(context, 1, 1, TASK_SLOT);
	/* 0 would hide the hit from every other user of perf. */
	return 1;
}
