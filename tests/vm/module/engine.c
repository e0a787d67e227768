// SPDX-License-Identifier: GPL-2.0-only
/* The hardware: an in-order engine that signals each fence once its length has passed. */
#include <linux/delay.h>

#include "internal.h"

static atomic_t live_work;

void timer_prepare(struct hrtimer *timer, enum hrtimer_restart (*fire)(struct hrtimer *))
{
#ifdef HAVE_HRTIMER_SETUP
	hrtimer_setup(timer, fire, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
#else
	hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	timer->function = fire;
#endif
}

static void start_first(struct engine *engine, u64 now)
{
	struct work *work = list_first_entry(&engine->fifo, struct work, link);

	work->started_ns = now;
	hrtimer_start(&engine->timer, ns_to_ktime(now + work->length_ns), HRTIMER_MODE_ABS);
}

static enum hrtimer_restart end_first(struct hrtimer *timer)
{
	struct engine *engine = container_of(timer, struct engine, timer);
	u64 now = ktime_get_ns();
	struct work *work;

	spin_lock(&engine->lock);
	work = list_first_entry(&engine->fifo, struct work, link);
	list_del(&work->link);
	if (!list_empty(&engine->fifo))
		start_first(engine, now);
	spin_unlock(&engine->lock);

	dma_fence_signal(&work->fence);
	queue_end_work(work, now);
	dma_fence_put(&work->fence);
	return HRTIMER_NORESTART;
}

void engine_init(struct engine *engine)
{
	spin_lock_init(&engine->lock);
	INIT_LIST_HEAD(&engine->fifo);
	timer_prepare(&engine->timer, end_first);
}

void engine_push(struct work *work)
{
	struct engine *engine = work->ring->engine;
	unsigned long flags;

	dma_fence_get(&work->fence);
	spin_lock_irqsave(&engine->lock, flags);
	list_add_tail(&work->link, &engine->fifo);
	if (list_is_singular(&engine->fifo))
		start_first(engine, ktime_get_ns());
	spin_unlock_irqrestore(&engine->lock, flags);
}

struct work *work_alloc(size_t fence_size)
{
	struct work *work = kzalloc(sizeof(*work) + fence_size, GFP_KERNEL);

	if (!work)
		return NULL;
	spin_lock_init(&work->fence_lock);
	atomic_inc(&live_work);
	return work;
}

void work_free(struct work *work)
{
	kfree_rcu(work, rcu);
	atomic_dec(&live_work);
}

void work_wait_until_all_freed(void)
{
	while (atomic_read(&live_work))
		msleep(10);
	synchronize_rcu();
}

const char *work_driver_name(struct dma_fence *fence)
{
	struct gpu *gpu = container_of(fence, struct work, fence)->ring->gpu;

	/* Intel's drivers give the device's name here. */
	if (gpu->driver == FAKEGPU_I915 || gpu->driver == FAKEGPU_XE)
		return dev_name(&gpu->platform->dev);
	return gpu->platform_driver.driver.name;
}

const char *work_timeline_name(struct dma_fence *fence)
{
	return container_of(fence, struct work, fence)->ring->name;
}

void work_release(struct dma_fence *fence)
{
	work_free(container_of(fence, struct work, fence));
}
