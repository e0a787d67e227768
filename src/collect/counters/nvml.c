#include "collect/counters/nvml.h"

#include <dlfcn.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/static_build.h"
#include "collect/counters/clients.h"

#define LIBRARY "libnvidia-ml.so.1"
#define RETRY_NS NS_PER_MINUTE
#define MAX_PROCESSES 1024
#define RECENT_US 1500000

/* The library's ABI. Every call returns 0 for success. */
enum {
	INIT_NO_ATTACH = 2,
	CLOCK_GRAPHICS = 0,
	CLOCK_MEMORY = 2,
	SENSOR_CORE = 0,
	NOT_FOUND = 6,
};

struct nvml_rates {
	unsigned gpu, memory;
};

struct nvml_memory {
	uint64_t total, free, used;
};

struct nvml_process {
	unsigned pid;
	uint64_t bytes; /* all ones when unknown */
	unsigned gpu_instance, compute_instance;
};

struct nvml_sample {
	unsigned pid;
	uint64_t microseconds;
	unsigned sm, memory, encoder, decoder;
};

typedef int list_processes(void *device, unsigned *count, struct nvml_process *ret);

struct nvml_calls {
	int (*init)(unsigned flags);
	int (*shutdown)(void);
	int (*find)(const char *address, void **ret);
	/* The rest may be NULL. */
	int (*rates)(void *device, struct nvml_rates *ret);
	int (*memory)(void *device, struct nvml_memory *ret);
	int (*clock)(void *device, int which, unsigned *ret_megahertz);
	int (*power)(void *device, unsigned *ret_milliwatts);
	int (*temperature)(void *device, int which, unsigned *ret);
	int (*samples)(void *device, struct nvml_sample *ret, unsigned *count, uint64_t since);
	list_processes *lists[2];
	struct nvml_process processes[MAX_PROCESSES];
	struct nvml_sample recent[MAX_PROCESSES];
};

/* The library starts threads of its own, so it is never unloaded. */
static struct nvml_calls *load(void)
{
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	AUTO_FREE struct nvml_calls *calls = library ? calloc(1, sizeof(*calls)) : NULL;

	if (!calls)
		return NULL;
	calls->init = dlsym(library, "nvmlInitWithFlags");
	calls->shutdown = dlsym(library, "nvmlShutdown");
	calls->find = dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2");
	calls->rates = dlsym(library, "nvmlDeviceGetUtilizationRates");
	calls->memory = dlsym(library, "nvmlDeviceGetMemoryInfo");
	calls->clock = dlsym(library, "nvmlDeviceGetClockInfo");
	calls->power = dlsym(library, "nvmlDeviceGetPowerUsage");
	calls->temperature = dlsym(library, "nvmlDeviceGetTemperature");
	calls->samples = dlsym(library, "nvmlDeviceGetProcessUtilization");
	calls->lists[0] = dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v3");
	calls->lists[1] = dlsym(library, "nvmlDeviceGetGraphicsRunningProcesses_v3");
	return calls->init && calls->shutdown && calls->find ? TAKE_PTR(calls) : NULL;
}

static bool attach(struct nvml *nvml, int64_t now)
{
	int code;

	if (nvml->is_attached || now < nvml->next_try)
		return nvml->is_attached;
	nvml->calls = nvml->calls ?: load();
	code = nvml->calls ? nvml->calls->init(INIT_NO_ATTACH) : -1;
	nvml->is_attached = code == 0;
	nvml->next_try = code ? now + RETRY_NS : 0;
	nvml->problem[0] = '\0';
	if (!nvml->calls)
		(void)snprintf(nvml->problem, sizeof(nvml->problem),
		               "cannot load " LIBRARY
		               ": " LIBRARY_CURE("install the one of NVIDIA's driver"));
	else if (code)
		(void)snprintf(nvml->problem, sizeof(nvml->problem),
		               "NVML does not start (error %d): see what nvidia-smi says", code);
	return nvml->is_attached;
}

static void read_device(const struct nvml_calls *calls, void *device, const char *gpu,
                        struct gpu_readings *out)
{
	struct nvml_memory memory;
	struct nvml_rates rates;
	unsigned value;

	if (calls->rates && calls->rates(device, &rates) == 0) {
		(void)readings_add(out, METRIC_BUSY, gpu, "", share_from(rates.gpu, 100));
		(void)readings_add(out, METRIC_MEMORY_BUSY, gpu, "", share_from(rates.memory, 100));
	}
	if (calls->memory && calls->memory(device, &memory) == 0) {
		(void)readings_add(out, METRIC_MEMORY_USED, gpu, "vram", (int64_t)memory.used);
		(void)readings_add(out, METRIC_MEMORY_TOTAL, gpu, "vram", (int64_t)memory.total);
	}
	if (calls->clock && calls->clock(device, CLOCK_GRAPHICS, &value) == 0)
		(void)readings_add(out, METRIC_CLOCK, gpu, "core", value * 1000000LL);
	if (calls->clock && calls->clock(device, CLOCK_MEMORY, &value) == 0)
		(void)readings_add(out, METRIC_CLOCK, gpu, "memory", value * 1000000LL);
	if (calls->power && calls->power(device, &value) == 0)
		(void)readings_add(out, METRIC_POWER, gpu, "board", value);
	if (calls->temperature && calls->temperature(device, SENSOR_CORE, &value) == 0)
		(void)readings_add(out, METRIC_TEMPERATURE, gpu, "core", value * 1000LL);
}

/* NVML may give the host's pids, which in a container are strangers' or nobody's. */
static const struct holder *holder_of(const struct holders *holders, unsigned pid)
{
	ARRAY_FOREACH(holder, holders->with_gpu)
		if ((unsigned)(*holder)->pid == pid && ((*holder)->bypasses & BYPASS_NVIDIA))
			return *holder;
	return NULL;
}

static void charge_engines(const struct holder *holder, const struct nvml_sample *samples,
                           unsigned count, const char *gpu, struct gpu_readings *out)
{
	struct nvml_sample latest = {0}; /* an idle process has no sample */

	for (unsigned i = 0; i < count; i++)
		if (samples[i].pid == (unsigned)holder->pid &&
		    samples[i].microseconds >= latest.microseconds)
			latest = samples[i];
	clients_charge(holder, METRIC_PROCESS_BUSY, gpu, "sm", share_from(latest.sm, 100), out);
	clients_charge(holder, METRIC_PROCESS_BUSY, gpu, "enc", share_from(latest.encoder, 100),
	               out);
	clients_charge(holder, METRIC_PROCESS_BUSY, gpu, "dec", share_from(latest.decoder, 100),
	               out);
}

static void read_processes(struct nvml_calls *calls, void *device, const char *gpu,
                           const struct holders *holders, struct gpu_readings *out)
{
	AUTO(map_release) struct map seen = {0}; /* one process may be on both lists */
	unsigned samples = MAX_PROCESSES;
	int sampled = calls->samples ? calls->samples(device, calls->recent, &samples,
	                                              wall_now() / NS_PER_US - RECENT_US)
	                             : -1;

	for (size_t list = 0; list < COUNT_OF(calls->lists); list++) {
		unsigned count = MAX_PROCESSES;

		if (!calls->lists[list] ||
		    calls->lists[list](device, &count, calls->processes) != 0)
			continue;
		for (unsigned i = 0; i < MIN(count, MAX_PROCESSES); i++) {
			const struct nvml_process *process = &calls->processes[i];
			const struct holder *holder = holder_of(holders, process->pid);

			if (!holder || map_get(&seen, process->pid) ||
			    map_put(&seen, process->pid, 1) < 0)
				continue;
			if (process->bytes <= INT64_MAX)
				clients_charge(holder, METRIC_PROCESS_MEMORY, gpu, "vram",
				               (int64_t)process->bytes, out);
			if (sampled == 0 || sampled == NOT_FOUND)
				charge_engines(holder, calls->recent,
				               sampled ? 0 : MIN(samples, MAX_PROCESSES), gpu, out);
		}
	}
}

void nvml_read(struct nvml *nvml, const char *gpu, const struct holders *holders, int64_t now,
               struct gpu_readings *out)
{
	void *device;
	int code;

	if (!attach(nvml, now))
		return;
	code = nvml->calls->find(gpu, &device);
	if (code) {
		(void)snprintf(nvml->problem, sizeof(nvml->problem),
		               "NVML cannot open %s (error %d): see what nvidia-smi says", gpu,
		               code);
		return;
	}
	read_device(nvml->calls, device, gpu, out);
	if (holders->with_gpu.count)
		read_processes(nvml->calls, device, gpu, holders, out);
}

void nvml_detach(struct nvml *nvml)
{
	if (TAKE(nvml->is_attached, false))
		(void)nvml->calls->shutdown();
}

void nvml_release(struct nvml *nvml)
{
	nvml_detach(nvml);
	free(TAKE_PTR(nvml->calls));
}
