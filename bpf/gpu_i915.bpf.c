// SPDX-License-Identifier: GPL-2.0-only
/* i915 schedules its own requests. One ends when its fence signals: see gpu_fence.bpf.c. */
#include "bpf/gpu.bpf.h"

char LICENSE[] SEC("license") = "GPL";

struct drm_i915_private {
	struct drm_device drm;
} KERNEL_TYPE;

struct intel_engine_cs {
	struct drm_i915_private *i915;
	char name[8];
} KERNEL_TYPE;

struct i915_request {
	struct dma_fence fence;
	struct intel_engine_cs *engine;
} KERNEL_TYPE;

/* The engine of a retired request may be freed already, so not every event names it. */
INLINE int send_request(struct bpf_raw_tracepoint_args *context, enum gpu_record_kind kind)
{
	const struct i915_request *request = (void *)context->args[0];
	struct gpu_record record = gpu_record_of(kind);
	int with_place = kind == GPU_RECORD_QUEUED || kind == GPU_RECORD_RUN;

	gpu_set_fence(&record, &request->fence);
	if (with_place) {
		const struct intel_engine_cs *engine = BPF_CORE_READ(request, engine);

		gpu_set_engine(&record, NULL, engine->name);
		gpu_set_device(&record, BPF_CORE_READ(engine, i915, drm.dev));
	}
	if (kind == GPU_RECORD_QUEUED)
		gpu_send_submission(&record);
	else
		gpu_send(&record, with_place);
	return 0;
}

SEC("raw_tp")
int request_queued(struct bpf_raw_tracepoint_args *context)
{
	return send_request(context, GPU_RECORD_QUEUED);
}

SEC("raw_tp")
int request_run(struct bpf_raw_tracepoint_args *context)
{
	return send_request(context, GPU_RECORD_RUN);
}

SEC("raw_tp")
int request_out(struct bpf_raw_tracepoint_args *context)
{
	return send_request(context, GPU_RECORD_PREEMPTED);
}

SEC("raw_tp")
int request_retired(struct bpf_raw_tracepoint_args *context)
{
	return send_request(context, GPU_RECORD_RETIRED);
}
