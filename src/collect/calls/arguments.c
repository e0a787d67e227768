#include "collect/calls/arguments.h"

#include <stddef.h>

#include "base/macros.h"
#include "base/text.h"

#define ZE_KERNEL_DESC_NAME 24

/* Names are separated by spaces. */
static const struct {
	const char *names;
	struct call_arguments meaning;
} known[] = {
	{"hipLaunchKernel hipExtLaunchKernel hipLaunchCooperativeKernel hipLaunchByPtr "
         "hipModuleLaunchKernel hipExtModuleLaunchKernel hipHccModuleLaunchKernel "
         "hipModuleLaunchCooperativeKernel cuLaunchKernel cuLaunchCooperativeKernel "
         "cudaLaunchKernel cudaLaunchCooperativeKernel",
         {.kernel = 1}},
	{"cuLaunchKernelEx cudaLaunchKernelExC zeCommandListAppendLaunchKernel "
         "zeCommandListAppendLaunchCooperativeKernel zeCommandListAppendLaunchKernelIndirect",
         {.kernel = 2}},
	{"hipModuleGetFunction cuModuleGetFunction cuLibraryGetKernel", {.made = 1, .name = 3}},
	{"__hipRegisterFunction __cudaRegisterFunction", {.kernel = 2, .name = 4}},
	{"zeKernelCreate", {.made = 3, .name = 2, .name_field = ZE_KERNEL_DESC_NAME}},

	{"malloc", {.bytes = 1}},
	{"calloc", {.bytes = 1, .times = 2}},
	{"realloc hipMalloc hipMallocManaged hipMallocHost hipMallocAsync hipMallocFromPoolAsync "
         "hipHostMalloc hipHostAlloc hipHostRegister hipExtMallocWithFlags cuMemAlloc "
         "cuMemAllocHost cuMemAllocManaged cuMemAllocAsync cuMemAllocFromPoolAsync cuMemHostAlloc "
         "cuMemHostRegister cuMemCreate cudaMalloc cudaMallocHost cudaMallocManaged "
         "cudaMallocAsync cudaHostAlloc hsa_memory_allocate hsa_amd_memory_pool_allocate",
         {.bytes = 2}},
	{"hipMemcpy hipMemcpyAsync hipMemcpyWithStream hipMemcpyHtoD hipMemcpyDtoH hipMemcpyDtoD "
         "hipMemcpyHtoDAsync hipMemcpyDtoHAsync hipMemcpyDtoDAsync hipMemcpyToSymbol "
         "hipMemcpyFromSymbol hipMemcpyToSymbolAsync hipMemcpyFromSymbolAsync hipMemset "
         "hipMemsetAsync hipMemsetD8 hipMemsetD8Async cuMemcpy cuMemcpyAsync cuMemcpyHtoD "
         "cuMemcpyDtoH cuMemcpyDtoD cuMemcpyHtoDAsync cuMemcpyDtoHAsync cuMemcpyDtoDAsync "
         "cuMemsetD8 cuMemsetD8Async cudaMemcpy cudaMemcpyAsync cudaMemset cudaMemsetAsync "
         "hsa_memory_copy zeMemAllocDevice zeMemAllocHost",
         {.bytes = 3}},
	{"zeMemAllocShared zeCommandListAppendMemoryCopy", {.bytes = 4}},
	{"hipMemcpyPeer hipMemcpyPeerAsync cuMemcpyPeer cuMemcpyPeerAsync "
         "hsa_amd_memory_async_copy "
         "zeCommandListAppendMemoryFill",
         {.bytes = 5}},
	{"hipMallocPitch hipMemAllocPitch cuMemAllocPitch", {.bytes = 3, .times = 4}},
	{"hipMemcpy2D hipMemcpy2DAsync cudaMemcpy2D cudaMemcpy2DAsync", {.bytes = 5, .times = 6}},

	{"MPI_Send MPI_Isend MPI_Ssend MPI_Issend MPI_Bsend MPI_Ibsend MPI_Rsend MPI_Irsend "
         "MPI_Recv MPI_Irecv MPI_Sendrecv MPI_Sendrecv_replace MPI_Bcast MPI_Ibcast MPI_Put "
         "MPI_Get",
         {.bytes = 2, .mpi_type = 3}},
	{"MPI_Reduce MPI_Ireduce MPI_Allreduce MPI_Iallreduce MPI_Scan MPI_Exscan",
         {.bytes = 3, .mpi_type = 4}},
	/* Their send arguments mean nothing with MPI_IN_PLACE. */
	{"MPI_Allgather MPI_Iallgather MPI_Alltoall MPI_Ialltoall", {.bytes = 5, .mpi_type = 6}},
};

/* Without the endings that mark a version, or a default stream for each thread. */
static size_t stem_length(const char *symbol)
{
	static const char *const endings[] = {"_ptsz", "_ptds", "_spt", "_v2"};
	size_t length = strlen(symbol);

	for (size_t i = 0; i < COUNT_OF(endings); i++) {
		size_t ending = strlen(endings[i]);

		if (length > ending && memcmp(symbol + length - ending, endings[i], ending) == 0)
			length -= ending;
	}
	return length;
}

struct call_arguments call_arguments_of(const char *symbol)
{
	size_t length = stem_length(symbol);

	for (size_t i = 0; i < COUNT_OF(known); i++)
		for (const char *name = known[i].names; *name; name += strspn(name, " ")) {
			if (strcspn(name, " ") == length && memcmp(name, symbol, length) == 0)
				return known[i].meaning;
			name += strcspn(name, " ");
		}
	return (struct call_arguments){0};
}
