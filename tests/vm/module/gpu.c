// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each GPU is a platform device with a PCI address for a name, bound to a driver that has the real
 * driver's name, and a real DRM device: /sys/class/drm/cardN/device/driver reads as usual.
 */
#include <drm/drm_drv.h>

#include "internal.h"

static const char *const driver_names[] = {FAKEGPU_DRIVER_NAMES};

static const struct {
	const char *address;
	const char *rings[FAKEGPU_RINGS];
} models[FAKEGPU_DRIVERS] = {
	[FAKEGPU_PLAIN] = {"0000:01:00.0", {"gfx", "copy"}},
	[FAKEGPU_AMDGPU] = {"0000:03:00.0", {"gfx_0.0.0", "sdma0"}},
	[FAKEGPU_I915] = {"0000:00:02.0", {"rcs0", "vcs1"}},
	/* xe has a scheduler for each queue. These two share one engine. */
	[FAKEGPU_XE] = {"0000:04:00.0", {"rcs0", "rcs0"}},
};

static DEFINE_MUTEX(plug_lock);
static struct drm_driver drm_drivers[FAKEGPU_DRIVERS];
static struct gpu *gpus[FAKEGPU_DRIVERS];

void set_member(void *object, struct fakegpu_extent member, u64 value)
{
	memcpy(object + member.offset, &value, min_t(size_t, member.size, sizeof(value)));
}

static int add_drm_device(struct gpu *gpu)
{
	struct drm_driver *driver = &drm_drivers[gpu->driver];
	const struct fakegpu_layout *layout = &gpu->layout;
	size_t size = sizeof(struct drm_device), offset = 0;
	int status;

	if (gpu->driver == FAKEGPU_AMDGPU) {
		size = layout->amdgpu_device.size;
		offset = layout->amdgpu_device_ddev.offset;
	} else if (gpu->driver == FAKEGPU_I915) {
		size = layout->drm_i915_private.size;
		offset = layout->drm_i915_private_drm.offset;
	}
	driver->name = (char *)driver_names[gpu->driver];
	driver->desc = "A GPU for tests";
	gpu->private = __devm_drm_dev_alloc(&gpu->platform->dev, driver, size, offset);
	if (IS_ERR(gpu->private))
		return PTR_ERR(gpu->private);
	if (gpu->driver == FAKEGPU_AMDGPU)
		set_member(gpu->private, layout->amdgpu_device_dev, (uintptr_t)&gpu->platform->dev);
	status = drm_dev_register(gpu->private + offset, 0);
	if (!status)
		gpu->drm = gpu->private + offset;
	return status;
}

static int start(struct gpu *gpu)
{
	const char *address = models[gpu->driver].address;
	struct platform_device *platform =
		platform_device_register_simple(address, PLATFORM_DEVID_NONE, NULL, 0);
	int status;

	if (IS_ERR(platform))
		return PTR_ERR(platform);
	gpu->platform = platform;
	status = add_drm_device(gpu);
	for (unsigned int i = 0; !status && i < FAKEGPU_RINGS; i++) {
		struct ring *ring = &gpu->rings[i];

		ring->gpu = gpu;
		ring->name = models[gpu->driver].rings[i];
		ring->engine = &gpu->engines[gpu->driver == FAKEGPU_XE ? 0 : i];
		ring->context = dma_fence_context_alloc(1);
		status = gpu->driver == FAKEGPU_I915 ? i915_start_engine(ring, i)
		                                     : scheduler_start(ring);
	}
	return status;
}

static void unplug(struct gpu *gpu)
{
	for (unsigned int i = 0; i < FAKEGPU_RINGS; i++) {
		if (gpu->rings[i].scheduler)
			drm_sched_fini(gpu->rings[i].scheduler);
		hrtimer_cancel(&gpu->engines[i].timer);
	}
	if (gpu->drm)
		drm_dev_unregister(gpu->drm);
	platform_device_unregister(gpu->platform);
	platform_driver_unregister(&gpu->platform_driver);
	kfree(gpu);
}

static int plug_locked(const struct fakegpu_plug *plug)
{
	struct gpu *gpu = kzalloc(sizeof(*gpu), GFP_KERNEL);
	int status;

	if (!gpu)
		return -ENOMEM;
	gpu->driver = plug->driver;
	gpu->layout = plug->layout;
	for (unsigned int i = 0; i < FAKEGPU_RINGS; i++)
		engine_init(&gpu->engines[i]);
	snprintf(gpu->ids[0].name, sizeof(gpu->ids[0].name), "%s", models[gpu->driver].address);
	gpu->platform_driver.id_table = gpu->ids;
	gpu->platform_driver.driver.name = driver_names[gpu->driver];
	status = platform_driver_register(&gpu->platform_driver);
	if (status) {
		kfree(gpu);
		return status;
	}
	status = start(gpu);
	if (status)
		unplug(gpu);
	else
		smp_store_release(&gpus[gpu->driver], gpu);
	return status;
}

int gpu_plug(const struct fakegpu_plug *plug)
{
	int status;

	/* struct job and struct work count on these coming first. */
	if (plug->driver >= FAKEGPU_DRIVERS || plug->layout.amdgpu_job_base.offset ||
	    plug->layout.i915_request_fence.offset)
		return -EINVAL;
	mutex_lock(&plug_lock);
	status = gpus[plug->driver] ? 0 : plug_locked(plug);
	mutex_unlock(&plug_lock);
	return status;
}

struct gpu *gpu_find(u32 driver)
{
	return driver < FAKEGPU_DRIVERS ? smp_load_acquire(&gpus[driver]) : NULL;
}

void gpu_unplug_all(void)
{
	for (unsigned int i = 0; i < FAKEGPU_DRIVERS; i++)
		if (gpus[i])
			unplug(gpus[i]);
}
