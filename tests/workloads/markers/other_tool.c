/* A user's own OpenCL layer and OpenMP tool, which say what reaches them. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdio.h>

static const cl_icd_dispatch *next;

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties bits, cl_int *error)
{
	printf("own layer: queue with %lu\n", bits);
	return next->clCreateCommandQueue(context, device, bits, error);
}

cl_int clGetLayerInfo(cl_layer_info what, size_t room, void *value, size_t *size)
{
	if (what != CL_LAYER_API_VERSION)
		return CL_INVALID_VALUE;
	*(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
	return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *own_count,
                   const cl_icd_dispatch **own)
{
	static const cl_icd_dispatch table = {.clCreateCommandQueue = create_queue};

	next = target;
	*own_count = count;
	*own = &table;
	return CL_SUCCESS;
}

static int initialize(void)
{
	puts("own tool");
	return 1;
}

static void finalize(void)
{
}

void *ompt_start_tool(unsigned version, const char *runtime)
{
	static void *tool[3] = {initialize, finalize};

	return tool;
}
