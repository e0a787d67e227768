// SPDX-License-Identifier: GPL-2.0-only
/* i915's requests: no scheduler, a fence's signal as the end, and retirement long after it. */
#include <uapi/drm/i915_drm.h>

#include "internal.h"

#define RETIRE_DELAY_MS 100
#define WAIT_INTERRUPTIBLE 1

int i915_start_engine(struct ring *ring, unsigned int index)
{
	const struct fakegpu_layout *layout = &ring->gpu->layout;
	void *fake =
		devm_kzalloc(&ring->gpu->platform->dev, layout->intel_engine_cs.size, GFP_KERNEL);

	if (!fake)
		return -ENOMEM;
	set_member(fake, layout->intel_engine_cs_i915, (uintptr_t)ring->gpu->private);
	set_member(fake, layout->intel_engine_cs_uabi_class,
	           index ? I915_ENGINE_CLASS_VIDEO : I915_ENGINE_CLASS_RENDER);
	set_member(fake, layout->intel_engine_cs_uabi_instance, index);
	snprintf(fake + layout->intel_engine_cs_name.offset, layout->intel_engine_cs_name.size,
	         "%s", ring->name);
	ring->intel_engine = fake;
	return 0;
}

long i915_wait(struct dma_fence *fence, bool interruptible, long timeout)
{
	if (dma_fence_is_signaled(fence))
		return timeout ?: 1;
	FIRE(i915_request_wait_begin, fence, interruptible ? WAIT_INTERRUPTIBLE : 0);
	timeout = dma_fence_default_wait(fence, interruptible, timeout);
	FIRE(i915_request_wait_end, fence);
	return timeout;
}

static const struct dma_fence_ops fence_ops = {
	.get_driver_name = work_driver_name,
	.get_timeline_name = work_timeline_name,
	.wait = i915_wait,
	.release = work_release,
};

static void retire(struct work_struct *item)
{
	struct work *work = container_of(to_delayed_work(item), struct work, retire);

	FIRE(i915_request_retire, &work->fence);
	dma_fence_put(&work->fence);
}

static void retire_later(struct dma_fence *fence, struct dma_fence_cb *callback)
{
	schedule_delayed_work(&container_of(callback, struct work, signalled)->retire,
	                      msecs_to_jiffies(RETIRE_DELAY_MS));
}

struct dma_fence *i915_submit(struct queue *queue, struct work *work)
{
	struct gpu *gpu = queue->ring->gpu;
	struct dma_fence *request = &work->fence;

	set_member(request, gpu->layout.i915_request_i915, (uintptr_t)gpu->private);
	set_member(request, gpu->layout.i915_request_engine, (uintptr_t)queue->ring->intel_engine);
	dma_fence_init(request, &fence_ops, &work->fence_lock, queue->totals.context,
	               ++queue->seqno);
	INIT_DELAYED_WORK(&work->retire, retire);
	dma_fence_add_callback(dma_fence_get(request), &work->signalled, retire_later);

	work->queued_ns = ktime_get_ns();
	FIRE(i915_request_queue, request, 0);
	FIRE(i915_request_add, request);
	engine_push(work);
	return request;
}
