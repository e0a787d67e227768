/* SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0 */
/* The ioctls of /dev/fakegpu. Each open file is one queue, on the ring that it selects. */
#ifndef FAKEGPU_H
#define FAKEGPU_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define FAKEGPU_PATH "/dev/fakegpu"
#define FAKEGPU_RINGS 2
#define FAKEGPU_TAGS 2

enum fakegpu_driver {
	FAKEGPU_PLAIN, /* the scheduler alone; always plugged in */
	FAKEGPU_AMDGPU,
	FAKEGPU_I915,
	FAKEGPU_XE,
	FAKEGPU_DRIVERS,
};

#define FAKEGPU_DRIVER_NAMES "fakegpu", "amdgpu", "i915", "xe"

/* The drivers' private structs are in no header. These are the parts that the module fills in. */
#define FAKEGPU_LAYOUT(STRUCT, MEMBER)                                                             \
	STRUCT(AMDGPU, amdgpu_device)                                                              \
	MEMBER(AMDGPU, amdgpu_device, dev)                                                         \
	MEMBER(AMDGPU, amdgpu_device, ddev)                                                        \
	STRUCT(AMDGPU, amdgpu_ring)                                                                \
	MEMBER(AMDGPU, amdgpu_ring, adev)                                                          \
	MEMBER(AMDGPU, amdgpu_ring, sched)                                                         \
	MEMBER(AMDGPU, amdgpu_ring, name)                                                          \
	STRUCT(AMDGPU, amdgpu_job)                                                                 \
	MEMBER(AMDGPU, amdgpu_job, base)                                                           \
	MEMBER(AMDGPU, amdgpu_job, num_ibs)                                                        \
	STRUCT(AMDGPU, amdgpu_bo)                                                                  \
	MEMBER(AMDGPU, amdgpu_bo, tbo)                                                             \
	STRUCT(I915, drm_i915_private)                                                             \
	MEMBER(I915, drm_i915_private, drm)                                                        \
	STRUCT(I915, intel_engine_cs)                                                              \
	MEMBER(I915, intel_engine_cs, i915)                                                        \
	MEMBER(I915, intel_engine_cs, name)                                                        \
	MEMBER(I915, intel_engine_cs, uabi_class)                                                  \
	MEMBER(I915, intel_engine_cs, uabi_instance)                                               \
	STRUCT(I915, i915_request)                                                                 \
	MEMBER(I915, i915_request, fence)                                                          \
	MEMBER(I915, i915_request, i915)                                                           \
	MEMBER(I915, i915_request, engine)

struct fakegpu_extent {
	__u32 offset;
	__u32 size;
};

#define FAKEGPU_STRUCT_EXTENT(driver, type) struct fakegpu_extent type;
#define FAKEGPU_MEMBER_EXTENT(driver, type, member) struct fakegpu_extent type##_##member;
struct fakegpu_layout {
	FAKEGPU_LAYOUT(FAKEGPU_STRUCT_EXTENT, FAKEGPU_MEMBER_EXTENT)
};

struct fakegpu_plug {
	__u32 driver;
	struct fakegpu_layout layout; /* only this driver's part is read */
};

struct fakegpu_select {
	__u32 driver;
	__u32 ring;
};

enum fakegpu_wait {
	FAKEGPU_NO_WAIT,
	FAKEGPU_WAIT_FENCE,  /* dma_fence_wait; on i915, the request's wait events nest inside */
	FAKEGPU_WAIT_DRIVER, /* i915 alone: only the request's wait events */
};

struct fakegpu_submit {
	__u64 length_ns;
	__u32 tag; /* which of the totals it counts in */
	__u32 wait;
};

struct fakegpu_total {
	__u64 jobs;
	__u64 execution_ns; /* from the engine taking a job up to its fence's signal */
	__u64 queueing_ns;  /* from the queue event to the engine taking it up */
	__u64 blocked_ns;   /* spent by the submitter in the wait that it asked for */
};

struct fakegpu_totals {
	__u64 context; /* of the fences; their sequence numbers count from 1 */
	struct fakegpu_total tags[FAKEGPU_TAGS];
};

struct fakegpu_move {
	__u64 bytes;
	__u32 from; /* TTM placements: 0 is system memory, 1 GTT, 2 VRAM */
	__u32 to;
};

struct fakegpu_vblanks {
	__u64 period_ns;
	__u32 crtc;
	__u32 count;
};

#define FAKEGPU_PLUG _IOW('f', 0x80, struct fakegpu_plug)
#define FAKEGPU_SELECT _IOW('f', 0x81, struct fakegpu_select)
#define FAKEGPU_SUBMIT _IOW('f', 0x82, struct fakegpu_submit)
/* Sleeps until the queue is idle, and fires no wait event. */
#define FAKEGPU_DRAIN _IOR('f', 0x83, struct fakegpu_totals)
#define FAKEGPU_MOVE _IOW('f', 0x84, struct fakegpu_move)
/* Returns after the last one. They fire in a timer's interrupt. */
#define FAKEGPU_VBLANKS _IOW('f', 0x85, struct fakegpu_vblanks)

#endif
