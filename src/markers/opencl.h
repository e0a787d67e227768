/* The OpenCL layer: opencl.c wraps the calls, and the other two files serve it. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

#include "markers/api.h"

/* The next layer's functions, or the driver's. */
extern cl_icd_dispatch opencl_next;

/* Never freed: an event can be asked about after its queue was released. */
struct opencl_queue {
	cl_command_queue handle;
	struct opencl_queue *next;
	marker_name device, track;
	uint32_t flags;       /* for its device spans */
	bool hides_profiling; /* it is on, but the program did not ask for it */
	int64_t clock_offset; /* ours less the device's */
	size_t asked_count;   /* of the properties as the program gave them */
	cl_queue_properties asked[32];
};

/* For a queue that a call has just accepted. NULL when out of memory. */
struct opencl_queue *opencl_queue_of(cl_command_queue handle);

/* The functions of the same names, but that profiling is on and the program cannot tell. */
cl_command_queue opencl_clCreateCommandQueue(cl_context context, cl_device_id device,
                                             cl_command_queue_properties bits, cl_int *ret_error);
cl_command_queue opencl_clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                           const cl_queue_properties *list,
                                                           cl_int *ret_error);
cl_int opencl_clGetCommandQueueInfo(cl_command_queue handle, cl_command_queue_info what,
                                    size_t room, void *value, size_t *ret_size);
cl_int opencl_clSetCommandQueueProperty(cl_command_queue handle, cl_command_queue_properties bits,
                                        cl_bool enable, cl_command_queue_properties *ret_old);
cl_int opencl_clGetEventProfilingInfo(cl_event event, cl_profiling_info what, size_t room,
                                      void *value, size_t *ret_size);

/* Work that `call` has just enqueued. */
struct opencl_command {
	cl_command_queue queue;
	cl_event event; /* NULL if the call failed */
	marker_name name;
	uint32_t flags;
};

/* Reports it as a device span once it is done. */
void opencl_follow(const struct marker_call *call, int64_t returned,
                   const struct opencl_command *command);
marker_name opencl_kernel_name(cl_kernel kernel);
