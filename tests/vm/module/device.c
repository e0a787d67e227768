// SPDX-License-Identifier: GPL-2.0-only
/* /dev/fakegpu: its queues, and the true times of their work. */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/uaccess.h>

#include "internal.h"

#define MAX_PENDING 16384 /* a queue's submitter sleeps beyond this */

static void free_queue(struct kref *references)
{
	kfree(container_of(references, struct queue, references));
}

void queue_end_work(struct work *work, u64 done_ns)
{
	struct queue *queue = work->queue;
	struct fakegpu_total *total = &queue->totals.tags[work->tag];
	unsigned long flags;

	spin_lock_irqsave(&queue->progress.lock, flags);
	if (done_ns) {
		total->jobs++;
		total->execution_ns += done_ns - work->started_ns;
		total->queueing_ns += work->started_ns - work->queued_ns;
	}
	queue->pending--;
	if (queue->pending == 0 || queue->pending == MAX_PENDING / 2)
		wake_up_all_locked(&queue->progress);
	spin_unlock_irqrestore(&queue->progress.lock, flags);
	kref_put(&queue->references, free_queue);
}

static int select_ring(struct queue *queue, const struct fakegpu_select *select)
{
	struct gpu *gpu = gpu_find(select->driver);
	struct ring *ring;

	if (!gpu)
		return -ENODEV;
	if (queue->ring || select->ring >= FAKEGPU_RINGS)
		return -EINVAL;
	ring = &gpu->rings[select->ring];
	if (ring->scheduler) {
		int status = drm_sched_entity_init(&queue->entity, DRM_SCHED_PRIORITY_NORMAL,
		                                   &ring->scheduler, 1, NULL);
		if (status)
			return status;
		/* An entity has two contexts: that of "scheduled", then that of "finished". */
		queue->totals.context = queue->entity.fence_context + 1;
	} else {
		queue->totals.context = dma_fence_context_alloc(1);
	}
	queue->ring = ring;
	return 0;
}

static struct dma_fence *push(struct queue *queue, const struct fakegpu_submit *submit)
{
	struct ring *ring = queue->ring;
	struct work *work = work_alloc(ring->scheduler ? 0 : ring->gpu->layout.i915_request.size);
	struct dma_fence *fence;

	if (!work)
		return ERR_PTR(-ENOMEM);
	work->queue = queue;
	work->ring = ring;
	work->tag = submit->tag;
	work->length_ns = submit->length_ns;
	kref_get(&queue->references);
	spin_lock_irq(&queue->progress.lock);
	queue->pending++;
	spin_unlock_irq(&queue->progress.lock);

	fence = ring->scheduler ? scheduler_submit(queue, work) : i915_submit(queue, work);
	if (IS_ERR(fence)) {
		queue_end_work(work, 0);
		work_free(work);
	}
	return fence;
}

static long submit_work(struct queue *queue, const struct fakegpu_submit *submit)
{
	struct dma_fence *fence;
	long status = 0;

	if (!queue->ring || submit->tag >= FAKEGPU_TAGS || submit->wait > FAKEGPU_WAIT_DRIVER ||
	    (submit->wait == FAKEGPU_WAIT_DRIVER && queue->ring->scheduler))
		return -EINVAL;
	if (wait_event_killable(queue->progress, READ_ONCE(queue->pending) < MAX_PENDING))
		return -EINTR;
	fence = push(queue, submit);
	if (IS_ERR(fence))
		return PTR_ERR(fence);
	if (submit->wait != FAKEGPU_NO_WAIT) {
		u64 began = ktime_get_ns();

		status = submit->wait == FAKEGPU_WAIT_FENCE
		                 ? dma_fence_wait(fence, true)
		                 : i915_wait(fence, true, MAX_SCHEDULE_TIMEOUT);
		queue->totals.tags[submit->tag].blocked_ns += ktime_get_ns() - began;
	}
	dma_fence_put(fence);
	return status < 0 ? -EINTR : 0; /* a restart would submit the job again */
}

static int drain(struct queue *queue, struct fakegpu_totals *totals)
{
	if (wait_event_killable(queue->progress, !READ_ONCE(queue->pending)))
		return -EINTR;
	spin_lock_irq(&queue->progress.lock);
	*totals = queue->totals;
	spin_unlock_irq(&queue->progress.lock);
	return 0;
}

struct display {
	struct hrtimer timer;
	struct fakegpu_vblanks vblanks;
	unsigned int fired;
	struct completion finished;
};

static enum hrtimer_restart fire_vblank(struct hrtimer *timer)
{
	struct display *display = container_of(timer, struct display, timer);

	display->fired++;
	FIRE(drm_vblank_event, display->vblanks.crtc, display->fired, ktime_get(), true);
	if (display->fired == display->vblanks.count) {
		complete(&display->finished);
		return HRTIMER_NORESTART;
	}
	hrtimer_add_expires_ns(timer, display->vblanks.period_ns);
	return HRTIMER_RESTART;
}

static int run_display(const struct fakegpu_vblanks *vblanks)
{
	struct display display = {.vblanks = *vblanks};
	int status;

	if (!vblanks->count)
		return -EINVAL;
	init_completion(&display.finished);
	timer_prepare(&display.timer, fire_vblank);
	hrtimer_start(&display.timer, ktime_add_ns(ktime_get(), vblanks->period_ns),
	              HRTIMER_MODE_ABS);
	status = wait_for_completion_killable(&display.finished);
	hrtimer_cancel(&display.timer);
	return status;
}

union argument {
	struct fakegpu_plug plug;
	struct fakegpu_select select;
	struct fakegpu_submit submit;
	struct fakegpu_totals totals;
	struct fakegpu_move move;
	struct fakegpu_vblanks vblanks;
};

static long dispatch(struct queue *queue, unsigned int command, union argument *argument)
{
	switch (command) {
	case FAKEGPU_PLUG:
		return gpu_plug(&argument->plug);
	case FAKEGPU_SELECT:
		return select_ring(queue, &argument->select);
	case FAKEGPU_SUBMIT:
		return submit_work(queue, &argument->submit);
	case FAKEGPU_DRAIN:
		return drain(queue, &argument->totals);
	case FAKEGPU_MOVE:
		return amdgpu_move(gpu_find(FAKEGPU_AMDGPU), &argument->move);
	case FAKEGPU_VBLANKS:
		return run_display(&argument->vblanks);
	}
	return -ENOTTY;
}

static long fakegpu_ioctl(struct file *file, unsigned int command, unsigned long address)
{
	struct queue *queue = file->private_data;
	void __user *user = (void __user *)address;
	size_t size = _IOC_SIZE(command);
	union argument argument;
	long status;

	if (size > sizeof(argument))
		return -ENOTTY;
	if (_IOC_DIR(command) == _IOC_WRITE && copy_from_user(&argument, user, size))
		return -EFAULT;
	if (mutex_lock_killable(&queue->ioctl_lock))
		return -EINTR;
	status = dispatch(queue, command, &argument);
	mutex_unlock(&queue->ioctl_lock);
	if (!status && _IOC_DIR(command) == _IOC_READ && copy_to_user(user, &argument, size))
		return -EFAULT;
	return status;
}

static int fakegpu_open(struct inode *inode, struct file *file)
{
	struct queue *queue = kzalloc(sizeof(*queue), GFP_KERNEL);

	if (!queue)
		return -ENOMEM;
	kref_init(&queue->references);
	mutex_init(&queue->ioctl_lock);
	init_waitqueue_head(&queue->progress);
	file->private_data = queue;
	return 0;
}

static int fakegpu_release(struct inode *inode, struct file *file)
{
	struct queue *queue = file->private_data;

	if (queue->ring && queue->ring->scheduler)
		drm_sched_entity_destroy(&queue->entity);
	kref_put(&queue->references, free_queue);
	return 0;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = fakegpu_open,
	.release = fakegpu_release,
	.unlocked_ioctl = fakegpu_ioctl,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "fakegpu",
	.fops = &operations,
};

static int __init fakegpu_init(void)
{
	const struct fakegpu_plug plain = {.driver = FAKEGPU_PLAIN};
	int status = tracepoints_start();

	if (status)
		return status;
	status = gpu_plug(&plain) ?: misc_register(&device);
	if (status) {
		gpu_unplug_all();
		tracepoints_stop();
	}
	return status;
}

static void __exit fakegpu_exit(void)
{
	misc_deregister(&device);
	work_wait_until_all_freed();
	gpu_unplug_all();
	tracepoints_stop();
}

module_init(fakegpu_init);
module_exit(fakegpu_exit);
MODULE_DESCRIPTION("GPUs without hardware, for flamewell's tests");
MODULE_LICENSE("GPL");
