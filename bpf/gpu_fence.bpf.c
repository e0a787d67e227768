// SPDX-License-Identifier: GPL-2.0-only
/* What all drivers have in common: fences that signal, threads that wait for them, and vblanks. */
#include "bpf/gpu.bpf.h"

char LICENSE[] SEC("license") = "GPL";

/* Most waits find their fence signalled, and are not worth a stack. */
#define MIN_WAIT_NS 20000

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, __u64);
} wait_starts SEC(".maps");

SEC("raw_tp")
int fence_signaled(struct bpf_raw_tracepoint_args *context)
{
	struct gpu_record record = gpu_record_of(GPU_RECORD_SIGNALED);

	gpu_set_fence(&record, (void *)context->args[0]);
	gpu_send(&record, 0);
	return 0;
}

/* Where i915's wait nests inside the generic one, the inner takes the entry, so it counts once. */
SEC("raw_tp")
int wait_began(void *context __attribute__((unused)))
{
	__u64 thread = bpf_get_current_pid_tgid(), now = bpf_ktime_get_ns();

	if (scope_current_pid(bpf_get_current_task_btf()))
		bpf_map_update_elem(&wait_starts, &thread, &now, BPF_ANY);
	return 0;
}

SEC("raw_tp")
int wait_ended(void *context __attribute__((unused)))
{
	__u64 thread = bpf_get_current_pid_tgid();
	const __u64 *began = bpf_map_lookup_elem(&wait_starts, &thread);
	struct gpu_record record = gpu_record_of(GPU_RECORD_FENCE_WAIT);

	if (!began)
		return 0;
	record.waited = record.header.time - *began;
	bpf_map_delete_elem(&wait_starts, &thread);
	if (record.waited >= MIN_WAIT_NS && gpu_send_stack(&record) > 0)
		gpu_send(&record, 0);
	return 0;
}

SEC("raw_tp")
int vblank(struct bpf_raw_tracepoint_args *context)
{
	struct gpu_record record = gpu_record_of(GPU_RECORD_VBLANK);

	record.crtc = context->args[0];
	gpu_send(&record, 0);
	return 0;
}
