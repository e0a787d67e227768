/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the GPU sources share. They use raw tracepoints: classic ones are skipped while a CPU is in
 * a BPF system call, which loses the ends of jobs. Jobs outside the scope are reported too, without
 * a stack, because they keep the ring busy.
 */
#pragma once

#include "bpf/capture.bpf.h"
#include "bpf/gpu_abi.h"

struct dma_fence {
	__u64 context, seqno;
} KERNEL_TYPE;

struct kobject {
	const char *name;
} KERNEL_TYPE;

struct device_driver {
	const char *name;
} KERNEL_TYPE;

struct device {
	struct kobject kobj;
	struct device_driver *driver;
} KERNEL_TYPE;

struct drm_device {
	struct device *dev;
} KERNEL_TYPE;

struct drm_gpu_scheduler {
	const char *name;
	struct device *dev;
} KERNEL_TYPE;

struct drm_sched_fence {
	struct dma_fence finished;
	struct drm_gpu_scheduler *sched;
} KERNEL_TYPE;

struct drm_sched_job {
	struct drm_gpu_scheduler *sched;
	struct drm_sched_fence *s_fence;
} KERNEL_TYPE;

INLINE struct gpu_record gpu_record_of(enum gpu_record_kind kind)
{
	return (struct gpu_record){.header = {RECORD_GPU_EVENT, 0, bpf_ktime_get_ns()},
	                           .kind = kind};
}

INLINE void gpu_set_fence(struct gpu_record *record, const struct dma_fence *fence)
{
	record->fence.context = BPF_CORE_READ(fence, context);
	record->fence.seqno = BPF_CORE_READ(fence, seqno);
}

INLINE void gpu_set_device(struct gpu_record *record, const struct device *device)
{
	bpf_probe_read_kernel_str(record->place.device, sizeof(record->place.device),
	                          BPF_CORE_READ(device, kobj.name));
	bpf_probe_read_kernel_str(record->place.driver, sizeof(record->place.driver),
	                          BPF_CORE_READ(device, driver, name));
}

INLINE void gpu_set_engine(struct gpu_record *record, const void *scheduler, const char *name)
{
	record->place.scheduler = (__u64)scheduler;
	bpf_probe_read_kernel_str(record->place.engine, sizeof(record->place.engine), name);
}

/* Returns 0, or non-zero if the ring is full. */
INLINE long gpu_send(struct gpu_record *record, int with_place)
{
	__u32 counter = DROPPED_GPU_EVENTS;
	const __u64 *drops = bpf_map_lookup_elem(&drop_counts, &counter);
	long result;

	record->drops = drops ? *drops : 0;
	result = bpf_ringbuf_output(&ring, record,
	                            with_place ? sizeof(*record)
	                                       : __builtin_offsetof(struct gpu_record, place),
	                            wakeup_flag(0));
	if (result)
		count_drop(DROPPED_GPU_EVENTS);
	return result;
}

/* Sends the current task's stack for `record`. Returns 1 if it did, 0 outside the scope, or -1. */
INLINE int gpu_send_stack(struct gpu_record *record)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = scope_current_pid(task);
	struct capture *capture;

	if (!pid)
		return 0;
	capture = capture_begin(task, pid, RECORD_GPU_STACK, TASK_SLOT);
	if (!capture)
		return -1;
	capture->record.header.time = record->header.time;
	record->header.slot = capture->record.header.slot;
	capture_user_stack(capture, task, 1);
	return capture_send(capture) ? -1 : 1;
}

/* For what is charged to the current task. A job outside the scope is sent all the same. */
INLINE void gpu_send_submission(struct gpu_record *record)
{
	int stack = gpu_send_stack(record);

	if (!stack && record->kind != GPU_RECORD_QUEUED)
		return;
	if ((gpu_send(record, 1) && stack) || stack < 0)
		count_drop(DROPPED_GPU_SUBMISSIONS);
}
