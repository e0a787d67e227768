/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A queue (an open file) hands work to a ring. The ring passes it, through the real scheduler or as
 * i915 does, to an engine, which is a timer that ends one piece of work after another.
 */
#ifndef FAKEGPU_INTERNAL_H
#define FAKEGPU_INTERNAL_H

#include <drm/drm_device.h>
#include <drm/gpu_scheduler.h>
#include <linux/dma-fence.h>
#include <linux/hrtimer.h>
#include <linux/mod_devicetable.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/slab.h>
#include <linux/tracepoint.h>

#include "fakegpu.h"

struct engine {
	spinlock_t lock;
	struct list_head fifo;
	struct hrtimer timer;
};

struct ring {
	struct gpu *gpu;
	const char *name;
	struct engine *engine;
	u64 context; /* of the hardware fences */
	u64 seqno;
	struct drm_gpu_scheduler *scheduler; /* NULL on i915 */
	void *intel_engine;
};

struct gpu {
	enum fakegpu_driver driver;
	struct fakegpu_layout layout;
	struct platform_driver platform_driver;
	struct platform_device_id ids[2];
	struct platform_device *platform;
	struct drm_device *drm;
	void *private; /* the amdgpu_device or drm_i915_private around drm */
	struct engine engines[FAKEGPU_RINGS];
	struct ring rings[FAKEGPU_RINGS];
};

struct queue {
	struct kref references;
	struct mutex ioctl_lock;
	struct ring *ring;
	struct drm_sched_entity entity;
	u64 seqno;
	wait_queue_head_t progress; /* its lock guards what follows */
	unsigned int pending;
	struct fakegpu_totals totals;
};

struct work {
	struct list_head link;
	struct rcu_head rcu;
	struct dma_fence_cb signalled; /* i915 alone, as is retire */
	struct delayed_work retire;
	struct queue *queue; /* until the work ends */
	struct ring *ring;
	u32 tag;
	u64 length_ns;
	u64 queued_ns;
	u64 started_ns;
	spinlock_t fence_lock;
	struct dma_fence fence; /* last: on i915, the rest of an i915_request follows */
};

/* device.c */
void queue_end_work(struct work *work, u64 done_ns); /* 0 if it never ran */

/* engine.c */
void timer_prepare(struct hrtimer *timer, enum hrtimer_restart (*fire)(struct hrtimer *));
void engine_init(struct engine *engine);
void engine_push(struct work *work);
struct work *work_alloc(size_t fence_size);
void work_free(struct work *work);
void work_wait_until_all_freed(void);
const char *work_driver_name(struct dma_fence *fence);
const char *work_timeline_name(struct dma_fence *fence);
void work_release(struct dma_fence *fence);

/* gpu.c */
int gpu_plug(const struct fakegpu_plug *plug);
struct gpu *gpu_find(u32 driver);
void gpu_unplug_all(void);
void set_member(void *object, struct fakegpu_extent member, u64 value);

/* The submit functions take over the work if they succeed, and return a fence to wait on. */

/* scheduler.c */
int scheduler_start(struct ring *ring);
struct dma_fence *scheduler_submit(struct queue *queue, struct work *work);

/* amdgpu.c */
struct drm_gpu_scheduler *amdgpu_alloc_ring(struct ring *ring);
int amdgpu_move(struct gpu *gpu, const struct fakegpu_move *move);

/* i915.c */
int i915_start_engine(struct ring *ring, unsigned int index);
struct dma_fence *i915_submit(struct queue *queue, struct work *work);
long i915_wait(struct dma_fence *fence, bool interruptible, long timeout);

/* tracepoints.c */
#define FOREIGN_TRACEPOINTS(X)                                                                     \
	X(amdgpu_cs_ioctl, void *)                                                                 \
	X(amdgpu_sched_run_job, void *)                                                            \
	X(amdgpu_bo_move, void *, u32, u32)                                                        \
	X(i915_request_queue, void *, u32)                                                         \
	X(i915_request_add, void *)                                                                \
	X(i915_request_wait_begin, void *, unsigned int)                                           \
	X(i915_request_wait_end, void *)                                                           \
	X(i915_request_retire, void *)                                                             \
	X(drm_vblank_event, int, unsigned int, ktime_t, bool)

#define DECLARE_FOREIGN(name, ...)                                                                 \
	typedef int (*name##_iterator)(void *, __VA_ARGS__);                                       \
	extern struct tracepoint *foreign_##name;
FOREIGN_TRACEPOINTS(DECLARE_FOREIGN)

int tracepoints_start(void);
void tracepoints_stop(void);

#ifdef HAVE_TRACEPOINT_SRCU
#define HOLD_PROBES() guard(srcu_fast_notrace)(&tracepoint_srcu)
#else
#define HOLD_PROBES()
#endif

/* Calls the probes of another module's tracepoint, as that module would. */
#define FIRE(name, ...)                                                                            \
	do {                                                                                       \
		struct tracepoint *point;                                                          \
		HOLD_PROBES();                                                                     \
		preempt_disable();                                                                 \
		point = READ_ONCE(foreign_##name);                                                 \
		if (point)                                                                         \
			((name##_iterator)point->iterator)(NULL, __VA_ARGS__);                     \
		preempt_enable();                                                                  \
	} while (0)

#endif
