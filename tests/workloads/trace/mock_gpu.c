/* Stands in for CUDA's driver and for a Level Zero driver's loader: the signatures, and no work. */
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

struct ze_kernel_desc {
	int type;
	const void *next;
	unsigned flags;
	const char *name;
};

int cuModuleGetFunction(void **function, void *module, const char *name)
{
	return !(*function = strdup(name));
}

int cuLaunchKernel(void *function, unsigned x, unsigned y, unsigned z)
{
	return !function;
}

int cuMemAlloc_v2(void **pointer, size_t bytes)
{
	return !(*pointer = malloc(bytes));
}

int cuMemcpyHtoDAsync_v2_ptsz(void *to, const void *from, size_t bytes, void *stream)
{
	return !memcpy(to, from, bytes);
}

static int create_kernel(void *module, const struct ze_kernel_desc *desc, void **kernel)
{
	return !(*kernel = strdup(desc->name));
}

/* The real loader, too, jumps to its driver through a table. */
int (*volatile ze_create_kernel)(void *, const struct ze_kernel_desc *, void **) = create_kernel;

int zeKernelCreate(void *module, const struct ze_kernel_desc *desc, void **kernel)
{
	return ze_create_kernel(module, desc, kernel);
}

int zeCommandListAppendLaunchKernel(void *list, void *kernel)
{
	return !kernel;
}

int zeCommandListAppendMemoryCopy(void *list, void *to, const void *from, size_t bytes)
{
	return !memcpy(to, from, bytes);
}
