/*
 * Follows enqueued work to its end. A callback on its event reads the times, so nothing is polled,
 * flushed or retained, and the program's objects live exactly as long as they would have.
 */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "markers/api_abi.h"
#include "markers/opencl.h"

#define EXIT_STEP_NS 1000000
#define EXIT_PATIENCE_STEPS 200
/* Drivers with no timer give 0, or count up from it. */
#define EARLIEST_DEVICE_TIME 1000
#define COARSEST_TICK_NS 10000000

struct followed {
	struct marker_device_span span;
	struct opencl_queue *queue;
	int64_t called, returned;
};

static size_t outstanding;
static pid_t following_process;

marker_name opencl_kernel_name(cl_kernel kernel)
{
	char text[256], *longer;
	marker_name name = 0;
	size_t size;

	if (opencl_next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof(text), text,
	                                NULL) == CL_SUCCESS)
		return marker_intern(text);
	if (opencl_next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size) !=
	    CL_SUCCESS)
		return 0;
	longer = malloc(size);
	if (longer && opencl_next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, longer,
	                                          NULL) == CL_SUCCESS)
		name = marker_intern(longer);
	free(longer);
	return name;
}

static bool read_time(cl_event event, cl_profiling_info which, int64_t *ret)
{
	return opencl_next.clGetEventProfilingInfo(event, which, sizeof(*ret), ret, NULL) ==
	       CL_SUCCESS;
}

/*
 * The device has its own clock. It stamped "queued" during the call, and the end before now, which
 * bounds the offset. Moving it only when it is out of bounds keeps a queue's spans in step.
 */
static int64_t clock_offset(const struct followed *work, int64_t queued, int64_t end)
{
	int64_t offset = __atomic_load_n(&work->queue->clock_offset, __ATOMIC_RELAXED);
	int64_t now = marker_now();

	if (offset < work->called - queued)
		offset = work->called - queued;
	if (offset > work->returned - queued)
		offset = work->returned - queued;
	if (offset > now - end)
		offset = now - end;
	__atomic_store_n(&work->queue->clock_offset, offset, __ATOMIC_RELAXED);
	return offset;
}

static bool take_times(struct followed *work, cl_event event)
{
	int64_t queued, start, end, offset;

	if (!read_time(event, CL_PROFILING_COMMAND_QUEUED, &queued) ||
	    !read_time(event, CL_PROFILING_COMMAND_START, &start) ||
	    !read_time(event, CL_PROFILING_COMMAND_END, &end) || start < EARLIEST_DEVICE_TIME ||
	    end < start)
		return false;
	/* Far longer than the time since the call: its clock wrapped, or is not in nanoseconds. */
	if ((end - start) / 2 > marker_now() - work->called + COARSEST_TICK_NS)
		return false;
	if (queued <= 0 || queued > start)
		queued = start;
	offset = clock_offset(work, queued, end);
	work->span.start = start + offset;
	work->span.end = end + offset;
	work->span.wait = start - queued;
	return true;
}

static void report_timeless(struct marker_device_span *span, uint32_t reason)
{
	span->flags |= reason;
	span->start = span->end = marker_now();
	marker_device_span(span);
}

static void forget(struct followed *work)
{
	free(work);
	__atomic_sub_fetch(&outstanding, 1, __ATOMIC_RELEASE);
}

static void CL_CALLBACK finished(cl_event event, cl_int status, void *context)
{
	struct followed *work = context;

	if (status != CL_COMPLETE)
		report_timeless(&work->span, MARKER_DEVICE_FAILED);
	else if (!take_times(work, event))
		report_timeless(&work->span, MARKER_DEVICE_UNTIMED);
	else
		marker_device_span(&work->span);
	forget(work);
}

/* clFinish() may return before the callbacks have run, and the program may then end at once. */
static void await_callbacks(void)
{
	for (int step = 0; step < EXIT_PATIENCE_STEPS; step++) {
		if (!__atomic_load_n(&outstanding, __ATOMIC_ACQUIRE) || !markers_listening() ||
		    getpid() != following_process)
			return;
		(void)nanosleep(&(struct timespec){.tv_nsec = EXIT_STEP_NS}, NULL);
	}
}

static bool set_callback(cl_event event, const struct followed *model)
{
	static bool is_exit_hooked;
	struct followed *work = malloc(sizeof(*work));

	if (!work)
		return false;
	*work = *model;
	/* This late, so that it runs before the driver's own handlers take it apart. */
	if (!__atomic_exchange_n(&is_exit_hooked, true, __ATOMIC_RELAXED)) {
		following_process = getpid();
		(void)atexit(await_callbacks);
	}
	__atomic_add_fetch(&outstanding, 1, __ATOMIC_RELAXED);
	if (opencl_next.clSetEventCallback(event, CL_COMPLETE, finished, work) == CL_SUCCESS)
		return true;
	forget(work);
	return false;
}

void opencl_follow(const struct marker_call *call, int64_t returned,
                   const struct opencl_command *command)
{
	struct followed work = {
		.span = {.domain = command->flags & MARKER_DEVICE_KERNEL
	                                   ? CONSTANT_NAME("gpu")
	                                   : CONSTANT_NAME("gpu-move"),
	                 .name = command->name,
	                 .bytes = call->bytes,
	                 .cause = call->id,
	                 .flags = command->flags},
		.queue = command->event ? opencl_queue_of(command->queue) : NULL,
		.called = call->start,
		.returned = returned,
	};

	if (work.queue) {
		work.span.device = work.queue->device;
		work.span.track = work.queue->track;
		work.span.flags |= work.queue->flags;
	}
	if (!command->event)
		report_timeless(&work.span, MARKER_DEVICE_FAILED);
	else if (!work.queue || !set_callback(command->event, &work))
		report_timeless(&work.span, MARKER_DEVICE_UNTIMED);
}
