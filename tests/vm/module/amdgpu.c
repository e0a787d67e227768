// SPDX-License-Identifier: GPL-2.0-only
/* amdgpu's structs, with as much filled in as its tracepoints and their readers look at. */
#include "internal.h"

#if __has_include(<drm/ttm/ttm_bo.h>)
#include <drm/ttm/ttm_bo.h>
#else
#include <drm/ttm/ttm_bo_api.h>
#endif

struct drm_gpu_scheduler *amdgpu_alloc_ring(struct ring *ring)
{
	struct gpu *gpu = ring->gpu;
	const struct fakegpu_layout *layout = &gpu->layout;
	void *fake = devm_kzalloc(&gpu->platform->dev, layout->amdgpu_ring.size, GFP_KERNEL);

	if (!fake)
		return NULL;
	set_member(fake, layout->amdgpu_ring_adev, (uintptr_t)gpu->private);
	snprintf(fake + layout->amdgpu_ring_name.offset, layout->amdgpu_ring_name.size, "%s",
	         ring->name);
	return fake + layout->amdgpu_ring_sched.offset;
}

int amdgpu_move(struct gpu *gpu, const struct fakegpu_move *move)
{
	struct ttm_buffer_object *object;
	void *fake;

	if (!gpu)
		return -ENODEV;
	fake = kzalloc(gpu->layout.amdgpu_bo.size, GFP_KERNEL);
	if (!fake)
		return -ENOMEM;
	object = fake + gpu->layout.amdgpu_bo_tbo.offset;
	object->base.size = move->bytes;
	object->base.dev = gpu->drm;
	FIRE(amdgpu_bo_move, fake, move->to, move->from);
	kfree(fake);
	return 0;
}
