// SPDX-License-Identifier: GPL-2.0-only
/* A backend for the real DRM scheduler. On the amdgpu device, that driver's events fire too. */
#include "internal.h"

#define CREDITS 2 /* amdgpu's default */

struct job {
	struct work *work;
	bool has_run;
	struct drm_sched_job base; /* last: on amdgpu, the rest of an amdgpu_job follows */
};

static const struct dma_fence_ops fence_ops = {
	.get_driver_name = work_driver_name,
	.get_timeline_name = work_timeline_name,
	.release = work_release,
};

static struct dma_fence *run_job(struct drm_sched_job *base)
{
	struct job *job = container_of(base, struct job, base);
	struct work *work = job->work;
	struct ring *ring = work->ring;

	if (ring->gpu->driver == FAKEGPU_AMDGPU)
		FIRE(amdgpu_sched_run_job, base);
	job->has_run = true;
	dma_fence_init(&work->fence, &fence_ops, &work->fence_lock, ring->context, ++ring->seqno);
	engine_push(work);
	return &work->fence;
}

static enum drm_gpu_sched_stat timedout_job(struct drm_sched_job *base)
{
	WARN_ONCE(1, "a job timed out on a ring that has no timeout");
	return DRM_GPU_SCHED_STAT_ENODEV;
}

static void free_job(struct drm_sched_job *base)
{
	struct job *job = container_of(base, struct job, base);

	drm_sched_job_cleanup(base);
	if (!job->has_run) {
		queue_end_work(job->work, 0);
		work_free(job->work);
	}
	kfree(job);
}

static const struct drm_sched_backend_ops backend = {
	.run_job = run_job,
	.timedout_job = timedout_job,
	.free_job = free_job,
};

int scheduler_start(struct ring *ring)
{
	struct device *device = &ring->gpu->platform->dev;
	const struct drm_sched_init_args args = {
		.ops = &backend,
#ifdef HAVE_NUM_RQS
		.num_rqs = DRM_SCHED_PRIORITY_COUNT,
#endif
		.credit_limit = CREDITS,
		.timeout = MAX_SCHEDULE_TIMEOUT,
		.name = ring->name,
		.dev = device,
	};
	struct drm_gpu_scheduler *scheduler =
		ring->gpu->driver == FAKEGPU_AMDGPU
			? amdgpu_alloc_ring(ring)
			: devm_kzalloc(device, sizeof(*scheduler), GFP_KERNEL);
	int status;

	if (!scheduler)
		return -ENOMEM;
	status = drm_sched_init(scheduler, &args);
	if (!status)
		ring->scheduler = scheduler;
	return status;
}

static int init_job(struct job *job, struct queue *queue)
{
#if defined(HAVE_CLIENT_ID)
	return drm_sched_job_init(&job->base, &queue->entity, 1, queue, task_tgid_nr(current));
#elif defined(HAVE_JOB_CREDITS)
	return drm_sched_job_init(&job->base, &queue->entity, 1, queue);
#else
	return drm_sched_job_init(&job->base, &queue->entity, queue);
#endif
}

struct dma_fence *scheduler_submit(struct queue *queue, struct work *work)
{
	struct gpu *gpu = queue->ring->gpu;
	bool is_amdgpu = gpu->driver == FAKEGPU_AMDGPU;
	struct job *job =
		kzalloc(sizeof(*job) + (is_amdgpu ? gpu->layout.amdgpu_job.size : 0), GFP_KERNEL);
	struct dma_fence *finished;
	int status;

	if (!job)
		return ERR_PTR(-ENOMEM);
	status = init_job(job, queue);
	if (status) {
		kfree(job);
		return ERR_PTR(status);
	}
	job->work = work;
	drm_sched_job_arm(&job->base);
	finished = dma_fence_get(&job->base.s_fence->finished);
	if (is_amdgpu) {
		set_member(&job->base, gpu->layout.amdgpu_job_num_ibs, 1);
		FIRE(amdgpu_cs_ioctl, &job->base);
	}
	work->queued_ns = ktime_get_ns();
	drm_sched_entity_push_job(&job->base);
	return finished;
}
