/* Device times need a queue with profiling, so it is turned on behind the program's back. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "markers/api_abi.h"
#include "markers/opencl.h"

#define BUCKETS 256
#define PROFILING ((cl_command_queue_properties)CL_QUEUE_PROFILING_ENABLE)
#define MAX_PROPERTIES (sizeof(((struct opencl_queue *)0)->asked) / sizeof(cl_queue_properties))

static struct opencl_queue *buckets[BUCKETS];

static struct opencl_queue **bucket_of(cl_command_queue handle)
{
	return &buckets[((uintptr_t)handle * 0x9e3779b97f4a7c15 >> 32) % BUCKETS];
}

static struct opencl_queue *find(cl_command_queue handle)
{
	struct opencl_queue *queue = __atomic_load_n(bucket_of(handle), __ATOMIC_ACQUIRE);

	while (queue && queue->handle != handle)
		queue = queue->next;
	return queue;
}

static void publish(struct opencl_queue *queue)
{
	struct opencl_queue **bucket = bucket_of(queue->handle);

	queue->next = __atomic_load_n(bucket, __ATOMIC_RELAXED);
	while (!__atomic_compare_exchange_n(bucket, &queue->next, queue, false, __ATOMIC_RELEASE,
	                                    __ATOMIC_RELAXED))
		;
}

/* Its address on the bus where the driver tells it, since the kernel's jobs are labelled so. */
static marker_name device_name(cl_device_id device)
{
	cl_device_pci_bus_info_khr bus;
	char text[256] = "";

	if (opencl_next.clGetDeviceInfo(device, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof(bus), &bus,
	                                NULL) == CL_SUCCESS)
		(void)snprintf(text, sizeof(text), "%04x:%02x:%02x.%x", bus.pci_domain, bus.pci_bus,
		               bus.pci_device, bus.pci_function);
	else
		(void)opencl_next.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof(text) - 1, text,
		                                  NULL);
	return marker_intern(text);
}

static bool bypasses_scheduler(cl_device_id device)
{
	cl_device_type type = 0;
	cl_platform_id platform = NULL;
	char name[128] = "";

	(void)opencl_next.clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof(type), &type, NULL);
	if (opencl_next.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id),
	                                &platform, NULL) == CL_SUCCESS)
		(void)opencl_next.clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof(name) - 1,
		                                    name, NULL);
	return (type & CL_DEVICE_TYPE_CPU) || strstr(name, "NVIDIA CUDA") ||
	       strstr(name, "AMD Accelerated");
}

/* A new queue may have the address of an old one, and then takes over its entry. */
static struct opencl_queue *remember(cl_command_queue handle, cl_device_id device)
{
	static unsigned count;
	struct opencl_queue *known = find(handle), *queue = known ?: calloc(1, sizeof(*queue));
	char track[32];

	if (!queue)
		return NULL;
	queue->device = device_name(device);
	queue->flags = bypasses_scheduler(device) ? MARKER_DEVICE_UNSCHEDULED : 0;
	queue->hides_profiling = false;
	queue->asked_count = 0;
	if (!known) {
		(void)snprintf(track, sizeof(track), "opencl queue %u",
		               __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED));
		queue->track = marker_intern(track);
		queue->handle = handle;
		publish(queue);
	}
	return queue;
}

struct opencl_queue *opencl_queue_of(cl_command_queue handle)
{
	struct opencl_queue *queue = find(handle);
	cl_device_id device;

	/* An extension's function made it, and those do not pass through layers. */
	if (!queue &&
	    opencl_next.clGetCommandQueueInfo(handle, CL_QUEUE_DEVICE, sizeof(cl_device_id),
	                                      &device, NULL) == CL_SUCCESS)
		return remember(handle, device);
	return queue;
}

/* Returns NULL, and gives the queue up, if it cannot be hidden. */
static cl_command_queue hide_profiling(cl_command_queue handle, cl_device_id device,
                                       const cl_queue_properties *asked, size_t count)
{
	struct opencl_queue *queue = handle ? remember(handle, device) : NULL;

	if (!queue) {
		if (handle)
			(void)opencl_next.clReleaseCommandQueue(handle);
		return NULL;
	}
	queue->hides_profiling = true;
	for (; queue->asked_count < count; queue->asked_count++)
		queue->asked[queue->asked_count] = asked[queue->asked_count];
	return handle;
}

static cl_command_queue leave_as_asked(cl_command_queue handle, cl_device_id device)
{
	if (handle)
		(void)remember(handle, device);
	return handle;
}

cl_command_queue opencl_clCreateCommandQueue(cl_context context, cl_device_id device,
                                             cl_command_queue_properties bits, cl_int *ret_error)
{
	cl_command_queue handle = NULL;

	if (!(bits & PROFILING))
		handle = hide_profiling(opencl_next.clCreateCommandQueue(
						context, device, bits | PROFILING, ret_error),
		                        device, NULL, 0);
	return handle
	               ?: leave_as_asked(opencl_next.clCreateCommandQueue(context, device, bits,
	                                                                  ret_error),
	                                 device);
}

/* Returns false where the list is to stay as it is. `*ret_count` counts its closing 0. */
static bool add_profiling(const cl_queue_properties *list, cl_queue_properties *changed,
                          size_t *ret_count)
{
	bool has_bits = false;
	size_t at = 0;

	for (; list && list[at]; at += 2) {
		bool is_bits = list[at] == CL_QUEUE_PROPERTIES;

		if (at + 5 > MAX_PROPERTIES ||
		    (is_bits && (list[at + 1] & (PROFILING | CL_QUEUE_ON_DEVICE))))
			return false;
		changed[at] = list[at];
		changed[at + 1] = list[at + 1] | (is_bits ? PROFILING : 0);
		has_bits |= is_bits;
	}
	*ret_count = list ? at + 1 : 0;
	if (!has_bits) {
		changed[at] = CL_QUEUE_PROPERTIES;
		changed[at + 1] = PROFILING;
	}
	return true;
}

cl_command_queue opencl_clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                           const cl_queue_properties *list,
                                                           cl_int *ret_error)
{
	cl_api_clCreateCommandQueueWithProperties create =
		opencl_next.clCreateCommandQueueWithProperties;
	cl_queue_properties changed[MAX_PROPERTIES] = {0};
	cl_command_queue handle = NULL;
	size_t count;

	if (add_profiling(list, changed, &count))
		handle = hide_profiling(create(context, device, changed, ret_error), device, list,
		                        count);
	return handle ?: leave_as_asked(create(context, device, list, ret_error), device);
}

static cl_int answer_as_asked(const struct opencl_queue *queue, size_t room, void *value,
                              size_t *ret_size)
{
	size_t size = queue->asked_count * sizeof(*queue->asked), their_size;
	/* A driver before OpenCL 3.0 refuses the question. */
	cl_int error = opencl_next.clGetCommandQueueInfo(queue->handle, CL_QUEUE_PROPERTIES_ARRAY,
	                                                 0, NULL, &their_size);

	if (error != CL_SUCCESS)
		return error;
	if (value && room < size)
		return CL_INVALID_VALUE;
	if (value)
		memcpy(value, queue->asked, size);
	if (ret_size)
		*ret_size = size;
	return CL_SUCCESS;
}

static bool is_hiding(const struct opencl_queue *queue)
{
	return queue && queue->hides_profiling;
}

cl_int opencl_clGetCommandQueueInfo(cl_command_queue handle, cl_command_queue_info what,
                                    size_t room, void *value, size_t *ret_size)
{
	const struct opencl_queue *queue = find(handle);
	cl_int error;

	if (is_hiding(queue) && what == CL_QUEUE_PROPERTIES_ARRAY)
		return answer_as_asked(queue, room, value, ret_size);
	error = opencl_next.clGetCommandQueueInfo(handle, what, room, value, ret_size);
	if (is_hiding(queue) && what == CL_QUEUE_PROPERTIES && value && error == CL_SUCCESS)
		*(cl_command_queue_properties *)value &= ~PROFILING;
	return error;
}

cl_int opencl_clSetCommandQueueProperty(cl_command_queue handle, cl_command_queue_properties bits,
                                        cl_bool enable, cl_command_queue_properties *ret_old)
{
	struct opencl_queue *queue = find(handle);
	cl_int error = opencl_next.clSetCommandQueueProperty(handle, bits, enable, ret_old);

	if (is_hiding(queue) && error == CL_SUCCESS) {
		if (ret_old)
			*ret_old &= ~PROFILING;
		queue->hides_profiling = !(bits & PROFILING);
	}
	return error;
}

cl_int opencl_clGetEventProfilingInfo(cl_event event, cl_profiling_info what, size_t room,
                                      void *value, size_t *ret_size)
{
	cl_command_queue handle;

	if (opencl_next.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue),
	                               &handle, NULL) == CL_SUCCESS &&
	    is_hiding(find(handle)))
		return CL_PROFILING_INFO_NOT_AVAILABLE;
	return opencl_next.clGetEventProfilingInfo(event, what, room, value, ret_size);
}
