// SPDX-License-Identifier: GPL-2.0-only
/* The DRM scheduler. Linux 6.17 renamed its tracepoints, but their arguments are the same. */
#include "bpf/gpu.bpf.h"

char LICENSE[] SEC("license") = "GPL";

INLINE struct gpu_record record_of(enum gpu_record_kind kind, const struct drm_sched_fence *fence,
                                   const struct drm_gpu_scheduler *scheduler)
{
	struct gpu_record record = gpu_record_of(kind);

	gpu_set_fence(&record, &fence->finished);
	gpu_set_engine(&record, scheduler, BPF_CORE_READ(scheduler, name));
	if (bpf_core_field_exists(scheduler->dev))
		gpu_set_device(&record, BPF_CORE_READ(scheduler, dev));
	return record;
}

SEC("raw_tp")
int job_queued(struct bpf_raw_tracepoint_args *context)
{
	const struct drm_sched_job *job = (void *)context->args[0];
	struct gpu_record record = record_of(GPU_RECORD_QUEUED, BPF_CORE_READ(job, s_fence),
	                                     BPF_CORE_READ(job, sched));

	gpu_send_submission(&record);
	return 0;
}

SEC("raw_tp")
int job_run(struct bpf_raw_tracepoint_args *context)
{
	const struct drm_sched_job *job = (void *)context->args[0];
	struct gpu_record record =
		record_of(GPU_RECORD_RUN, BPF_CORE_READ(job, s_fence), BPF_CORE_READ(job, sched));

	gpu_send(&record, 1);
	return 0;
}

SEC("raw_tp")
int job_done(struct bpf_raw_tracepoint_args *context)
{
	const struct drm_sched_fence *fence = (void *)context->args[0];
	struct gpu_record record = record_of(GPU_RECORD_DONE, fence, BPF_CORE_READ(fence, sched));

	gpu_send(&record, 1);
	return 0;
}
