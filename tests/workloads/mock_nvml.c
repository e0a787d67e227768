/* Stands in for libnvidia-ml.so.1. It logs to $NVML_LOG, and never answers if $NVML_HANG is set. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct process {
	unsigned pid;
	uint64_t bytes;
	unsigned gpu_instance, compute_instance;
};

struct sample {
	unsigned pid;
	uint64_t microseconds;
	unsigned sm, memory, encoder, decoder;
};

static int note(const char *call)
{
	FILE *log = fopen(getenv("NVML_LOG"), "a");

	return !log || fprintf(log, "%s\n", call) < 0 || fclose(log);
}

int nvmlInitWithFlags(unsigned flags)
{
	while (getenv("NVML_HANG") && note("hang") == 0)
		pause();
	return flags == 2 ? note("init") : 2;
}

int nvmlShutdown(void)
{
	return note("shutdown");
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **device)
{
	*device = NULL;
	return strcmp(address, "0000:41:00.0") == 0 ? 0 : 6;
}

int nvmlDeviceGetUtilizationRates(void *device, unsigned rates[2])
{
	rates[0] = 83;
	rates[1] = 12;
	return 0;
}

int nvmlDeviceGetMemoryInfo(void *device, uint64_t memory[3])
{
	memory[0] = 80ULL << 30;
	memory[1] = 70ULL << 30;
	memory[2] = 10ULL << 30;
	return 0;
}

int nvmlDeviceGetClockInfo(void *device, int which, unsigned *megahertz)
{
	*megahertz = 1980;
	return which == 0 ? 0 : 3;
}

int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts)
{
	*milliwatts = 312500;
	return 0;
}

/* Every early pid of the test's namespace, whether or not it holds the device. */
int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, struct process *list)
{
	for (*count = 0; *count < 200; ++*count)
		list[*count] = (struct process){.pid = *count + 1, .bytes = 3ULL << 30};
	return 0;
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(void *device, unsigned *count, struct process *list)
{
	return nvmlDeviceGetComputeRunningProcesses_v3(device, count, list);
}

int nvmlDeviceGetProcessUtilization(void *device, struct sample *list, unsigned *count,
                                    uint64_t since)
{
	for (*count = 0; *count < 200; ++*count)
		list[*count] =
			(struct sample){.pid = *count + 1, .microseconds = since + 1, .sm = 64};
	return 0;
}
