/*
 * The OpenCL layer, which the loader finds in $OPENCL_LAYERS. All of OpenCL's arguments and results
 * are integers or pointers, which travel alike on our platforms, so one wrapper serves all
 * functions with the same number of arguments.
 */
#include "markers/opencl.h"

#include <CL/cl_layer.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "markers/api_abi.h"

typedef uintptr_t word;

cl_icd_dispatch opencl_next;

#define EACH_0(f) f##_NOTHING
#define EACH_1(f) f(a1)
#define EACH_2(f) EACH_1(f), f(a2)
#define EACH_3(f) EACH_2(f), f(a3)
#define EACH_4(f) EACH_3(f), f(a4)
#define EACH_5(f) EACH_4(f), f(a5)
#define EACH_6(f) EACH_5(f), f(a6)
#define EACH_7(f) EACH_6(f), f(a7)
#define EACH_8(f) EACH_7(f), f(a8)
#define EACH_9(f) EACH_8(f), f(a9)
#define EACH_10(f) EACH_9(f), f(a10)
#define EACH_11(f) EACH_10(f), f(a11)
#define EACH_12(f) EACH_11(f), f(a12)
#define EACH_13(f) EACH_12(f), f(a13)
#define EACH_14(f) EACH_13(f), f(a14)
#define DECLARED(name) word name
#define PASSED(name) name
#define ZERO(name) 0
#define DECLARED_NOTHING void
#define PASSED_NOTHING
#define ZERO_NOTHING

/* The compiler must forget the function's type, or it could take the call for a mistake. */
static inline void *untyped(void *function)
{
	__asm__("" : "+r"(function));
	return function;
}

#define FORWARD(target, count)                                                                     \
	((word(*)(EACH_##count(DECLARED)))untyped(target))(EACH_##count(PASSED))

/* It does not compile if `count` differs from Khronos's header. Stacks show the API's name. */
#define WRAPPER(function, count)                                                                   \
	typedef __typeof__(opencl_next.function(EACH_##count(ZERO))) function##_result;            \
	static word layer_##function(EACH_##count(DECLARED)) __asm__(#function);                   \
	static word layer_##function(EACH_##count(DECLARED))

#define TIMED(function, count, target, size)                                                       \
	WRAPPER(function, count)                                                                   \
	{                                                                                          \
		struct marker_call call;                                                           \
		word result;                                                                       \
                                                                                                   \
		if (!markers_listening())                                                          \
			return FORWARD(target, count);                                             \
		call = begin_call(CONSTANT_NAME(#function), 0);                                    \
		result = FORWARD(target, count);                                                   \
		call.bytes = result ? (int64_t)(size) : 0;                                         \
		marker_call(&call);                                                                \
		return result;                                                                     \
	}

/* The queue is the first argument, and where to put the event is the last. */
#define ENQUEUED(function, count, kind, work_name, size)                                           \
	WRAPPER(function, count)                                                                   \
	{                                                                                          \
		struct opencl_command command = {.queue = (cl_command_queue)a1, .flags = (kind)};  \
		struct marker_call call;                                                           \
		cl_event own = NULL;                                                               \
		int64_t returned;                                                                  \
		word result;                                                                       \
                                                                                                   \
		if (!markers_listening())                                                          \
			return FORWARD(opencl_next.function, count);                               \
		a##count = a##count ?: (word)(&own);                                               \
		call = begin_call(CONSTANT_NAME(#function), offer_stack());                        \
		result = FORWARD(opencl_next.function, count);                                     \
		returned = marker_now();                                                           \
		if ((cl_int)result == CL_SUCCESS) {                                                \
			command.event = *(cl_event *)a##count;                                     \
			call.bytes = (int64_t)(size);                                              \
		}                                                                                  \
		marker_call(&call);                                                                \
		command.name = command.event ? (work_name) : 0;                                    \
		opencl_follow(&call, returned, &command);                                          \
		if (own)                                                                           \
			(void)opencl_next.clReleaseEvent(own);                                     \
		return result;                                                                     \
	}

static struct marker_call begin_call(marker_name name, uint64_t id)
{
	return (struct marker_call){
		.domain = CONSTANT_NAME("opencl"), .name = name, .start = marker_now(), .id = id};
}

/* Returns the id under which the collector has taken the stack, less this frame and syscall's. */
static __attribute__((noinline)) uint64_t offer_stack(void)
{
	uint64_t id = marker_new_id();
	int saved_errno = errno;

	(void)syscall(SYS_prctl, MARKER_ENQUEUE_OPTION, id, 0UL, 0UL, 0UL);
	errno = saved_errno;
	return id;
}

static size_t volume(word region)
{
	const size_t *sides = (const size_t *)region;

	return sides ? sides[0] * sides[1] * sides[2] : 0;
}

static size_t image_bytes(word image, word region)
{
	size_t pixel = 0;

	(void)opencl_next.clGetImageInfo((cl_mem)image, CL_IMAGE_ELEMENT_SIZE, sizeof(pixel),
	                                 &pixel, NULL);
	return pixel * volume(region);
}

static size_t size_of(word memory)
{
	size_t size = 0;

	(void)opencl_next.clGetMemObjectInfo((cl_mem)memory, CL_MEM_SIZE, sizeof(size), &size,
	                                     NULL);
	return size;
}

#define PLAIN(function, count) TIMED(function, count, opencl_next.function, 0)
#define GUARDED(function, count) TIMED(function, count, opencl_##function, 0)
#define SIZED(function, count, bytes) TIMED(function, count, opencl_next.function, bytes)
#define KERNEL(function, count, name) ENQUEUED(function, count, MARKER_DEVICE_KERNEL, name, 0)
#define COPY(function, count, route, bytes)                                                        \
	ENQUEUED(function, count, MARKER_DEVICE_COPY, CONSTANT_NAME(route), bytes)
#include "markers/opencl_functions.inc"

#undef TIMED
#undef ENQUEUED
#define TIMED(function, ...) .function = (void *)layer_##function,
#define ENQUEUED TIMED

static const cl_icd_dispatch wrappers = {
#include "markers/opencl_functions.inc"
};

MARKERS_EXPORT cl_int clGetLayerInfo(cl_layer_info what, size_t room, void *value, size_t *ret_size)
{
	static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
	static const char name[] = "flamewell";
	size_t size = what == CL_LAYER_NAME ? sizeof(name) : sizeof(version);

	if ((what != CL_LAYER_NAME && what != CL_LAYER_API_VERSION) || (value && room < size))
		return CL_INVALID_VALUE;
	if (value)
		memcpy(value, what == CL_LAYER_NAME ? (const void *)name : &version, size);
	if (ret_size)
		*ret_size = size;
	return CL_SUCCESS;
}

MARKERS_EXPORT cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *next, cl_uint *ret_count,
                                  const cl_icd_dispatch **ret_table)
{
	/* The table is an array of functions, and every loader with layers has those of 3.0. */
	const size_t needed =
		offsetof(cl_icd_dispatch, clSetContextDestructorCallback) / sizeof(void *) + 1;
	static bool is_taken;

	if (!next || !ret_count || !ret_table || count < needed)
		return CL_INVALID_VALUE;
	/* Listed twice, it would be its own next layer and call itself for ever. */
	if (__atomic_exchange_n(&is_taken, true, __ATOMIC_ACQ_REL))
		return CL_INVALID_OPERATION;
	memcpy(&opencl_next, next, needed * sizeof(void *));
	*ret_count = needed;
	*ret_table = &wrappers;
	return CL_SUCCESS;
}
