/*
 * A loader and a driver in miniature, with the layer from $OPENCL_LAYERS between them. Each kernel
 * is a real job of the DRM scheduler. It runs ten of 5 ms, each followed by other work of 3 ms.
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>

#include "client.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define FRAME __attribute__((noipa))
#define JOB_NS 5000000
/* A job also sets its kernel up. */
#define SET_UP_NS 200000
#define DEVICE_CLOCK_AHEAD_NS 77000000000ULL

static int device;
static cl_ulong queued, ended;

static cl_ulong device_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec + DEVICE_CLOCK_AHEAD_NS;
}

static FRAME void run_job(unsigned long long length)
{
	struct fakegpu_submit job = {.length_ns = length, .wait = FAKEGPU_WAIT_FENCE};

	if (ioctl(device, FAKEGPU_SUBMIT, &job))
		err(1, "cannot submit a job");
}

static FRAME cl_int enqueue(cl_command_queue queue, cl_kernel kernel, cl_uint waits,
                            const cl_event *wait_list, cl_event *event)
{
	queued = device_time();
	run_job(JOB_NS);
	ended = device_time();
	if (event)
		*event = (cl_event)&ended;
	return CL_SUCCESS;
}

static cl_int set_callback(cl_event event, cl_int status,
                           void (*callback)(cl_event, cl_int, void *), void *context)
{
	callback(event, CL_COMPLETE, context);
	return CL_SUCCESS;
}

static cl_int get_time(cl_event event, cl_profiling_info what, size_t room, void *value,
                       size_t *size)
{
	*(cl_ulong *)value = what == CL_PROFILING_COMMAND_QUEUED  ? queued
	                     : what == CL_PROFILING_COMMAND_START ? ended - JOB_NS + SET_UP_NS
	                                                          : ended;
	return CL_SUCCESS;
}

static cl_int get_info(void *object, cl_uint what, size_t room, void *value, size_t *size)
{
	if (what == CL_KERNEL_FUNCTION_NAME)
		strcpy(value, "saxpy");
	else if (what == CL_DEVICE_PCI_BUS_INFO_KHR)
		*(cl_device_pci_bus_info_khr *)value = (cl_device_pci_bus_info_khr){.pci_bus = 1};
	else if (what == CL_QUEUE_DEVICE)
		*(void **)value = &device;
	else
		return CL_INVALID_VALUE;
	return CL_SUCCESS;
}

static cl_int release(cl_event event)
{
	return CL_SUCCESS;
}

static FRAME void compute(const cl_icd_dispatch *api)
{
	if (api->clEnqueueTask((cl_command_queue)&device, (cl_kernel)&device, 0, NULL, NULL))
		errx(1, "cannot enqueue");
}

static FRAME void draw(void)
{
	run_job(3000000);
	queued = 0;
}

int main(void)
{
	static const cl_icd_dispatch driver = {
		.clEnqueueTask = enqueue,
		.clSetEventCallback = set_callback,
		.clGetEventProfilingInfo = get_time,
		.clGetKernelInfo = (void *)get_info,
		.clGetDeviceInfo = (void *)get_info,
		.clGetCommandQueueInfo = (void *)get_info,
		.clReleaseEvent = release,
	};
	pfn_clInitLayer init = dlsym(dlopen(getenv("OPENCL_LAYERS"), RTLD_NOW), "clInitLayer");
	const cl_icd_dispatch *api;
	cl_uint count;

	if (!init || init(sizeof(driver) / sizeof(void *), &driver, &count, &api))
		errx(1, "cannot load the layer");
	device = open_fakegpu();
	if (ioctl(device, FAKEGPU_SELECT, &(struct fakegpu_select){driver_named("fakegpu"), 0}))
		err(1, "cannot use the ring");
	for (int i = 0; i < 10; i++) {
		compute(api);
		draw();
	}
	return 0;
}
