/* Calls a GPU runtime, chosen by a macro. It goes on after errors, so it needs no GPU. */
#include <stddef.h>
#include <stdio.h>

static char bytes[4096];

#if defined(CUDA)
int cuModuleGetFunction(void **function, void *module, const char *name);
int cuLaunchKernel(void *function, unsigned x, unsigned y, unsigned z);
int cuMemAlloc_v2(void **pointer, size_t bytes);
int cuMemcpyHtoDAsync_v2_ptsz(void *to, const void *from, size_t bytes, void *stream);

int main(void)
{
	void *scale, *blur, *memory;

	cuModuleGetFunction(&scale, NULL, "_Z5scalePfi");
	cuModuleGetFunction(&blur, NULL, "blur");
	cuMemAlloc_v2(&memory, 4096);
	for (int i = 0; i < 3; i++) {
		cuMemcpyHtoDAsync_v2_ptsz(memory, bytes, 1000, NULL);
		cuLaunchKernel(i ? scale : blur, 1, 1, 1);
	}
}
#elif defined(LEVEL_ZERO)
struct ze_kernel_desc {
	int type;
	const void *next;
	unsigned flags;
	const char *name;
};

int zeKernelCreate(void *module, const struct ze_kernel_desc *desc, void **kernel);
int zeCommandListAppendLaunchKernel(void *list, void *kernel);
int zeCommandListAppendMemoryCopy(void *list, void *to, const void *from, size_t bytes);

int main(void)
{
	void *kernel = NULL;

	zeKernelCreate(NULL, &(struct ze_kernel_desc){.name = "reduce"}, &kernel);
	zeCommandListAppendMemoryCopy(NULL, bytes, bytes + 2048, 2048);
	zeCommandListAppendLaunchKernel(NULL, kernel);
}
#else
struct dim3 {
	unsigned x, y, z;
};

int hipGetDeviceCount(int *count);
int hipMalloc(void **pointer, size_t bytes);
int hipMemcpy(void *to, const void *from, size_t bytes, int kind);
int hipLaunchKernel(const void *function, struct dim3 blocks, struct dim3 threads, void **arguments,
                    size_t shared_bytes, void *stream);

/* As a HIP compiler names the host's side of `__global__ void saxpy(float *, int)`. */
void stub(void) __asm__("_Z20__device_stub__saxpyPfi");

void stub(void)
{
	hipLaunchKernel(stub, (struct dim3){1, 1, 1}, (struct dim3){1, 1, 1}, NULL, 0, NULL);
}

int main(void)
{
	void *memory = NULL;
	int count = 0;

	printf("%d\n", hipGetDeviceCount(&count));
	hipMalloc(&memory, 1 << 20);
	hipMemcpy(bytes, bytes + 2048, 512, 0);
	for (int i = 0; i < 3; i++)
		stub();
}
#endif
