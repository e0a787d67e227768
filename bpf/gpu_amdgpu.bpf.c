// SPDX-License-Identifier: GPL-2.0-only
/* amdgpu's jobs also pass through the scheduler, whose event for them takes the stack. */
#include "bpf/gpu.bpf.h"

char LICENSE[] SEC("license") = "GPL";

struct amdgpu_device {
	struct device *dev;
} KERNEL_TYPE;

struct amdgpu_ring {
	struct amdgpu_device *adev;
	struct drm_gpu_scheduler sched;
	char name[16];
} KERNEL_TYPE;

struct amdgpu_job {
	struct drm_sched_job base;
} KERNEL_TYPE;

struct drm_gem_object {
	struct drm_device *dev;
	unsigned long size;
} KERNEL_TYPE;

struct ttm_buffer_object {
	struct drm_gem_object base;
} KERNEL_TYPE;

struct amdgpu_bo {
	struct ttm_buffer_object tbo;
} KERNEL_TYPE;

INLINE void send_job(enum gpu_record_kind kind, const struct amdgpu_job *job)
{
	struct gpu_record record = gpu_record_of(kind);
	const struct drm_sched_fence *fence = BPF_CORE_READ(job, base.s_fence);
	const char *scheduler = (char *)BPF_CORE_READ(job, base.sched);
	const struct amdgpu_ring *gpu_ring =
		(void *)(scheduler - bpf_core_field_offset(struct amdgpu_ring, sched));

	gpu_set_fence(&record, &fence->finished);
	gpu_set_engine(&record, scheduler, gpu_ring->name);
	gpu_set_device(&record, BPF_CORE_READ(gpu_ring, adev, dev));
	gpu_send(&record, 1);
}

SEC("raw_tp")
int amdgpu_submit(struct bpf_raw_tracepoint_args *context)
{
	send_job(GPU_RECORD_QUEUED, (void *)context->args[0]);
	return 0;
}

SEC("raw_tp")
int amdgpu_run(struct bpf_raw_tracepoint_args *context)
{
	send_job(GPU_RECORD_RUN, (void *)context->args[0]);
	return 0;
}

SEC("raw_tp")
int amdgpu_move(struct bpf_raw_tracepoint_args *context)
{
	const struct amdgpu_bo *buffer = (void *)context->args[0];
	struct gpu_record record = gpu_record_of(GPU_RECORD_MOVE);

	record.move.bytes = BPF_CORE_READ(buffer, tbo.base.size);
	record.move.to = context->args[1];
	record.move.from = context->args[2];
	gpu_set_device(&record, BPF_CORE_READ(buffer, tbo.base.dev, dev));
	gpu_send_submission(&record);
	return 0;
}
