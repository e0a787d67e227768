/* The BPF programs that trace GPUs. Each source is loaded once its driver is there. */
#pragma once

#include "collect/probes.h"
#include "symbols/kallsyms.h"

enum gpu_source_id {
	SOURCE_FENCE, /* first, so that no job can begin without its end being seen */
	SOURCE_SCHEDULER,
	SOURCE_AMDGPU,
	SOURCE_I915,
	GPU_SOURCE_COUNT,
};

struct gpu_source {
	struct bpf_object *object;
	bool is_built_in, was_tried;
	ino_t instance; /* of the module that it was loaded for */
	char problem[160];
};

#define GPU_MAX_HOOKS 24

struct gpu_sources {
	const struct probes *probes;
	struct gpu_source sources[GPU_SOURCE_COUNT];
	bool is_attached;
	uint64_t skipped_by_unloaded;
	int links[GPU_MAX_HOOKS]; /* by hook; 0 while not attached */
};

void gpu_sources_attach(struct gpu_sources *gpu, const struct probes *probes,
                        const struct kallsyms *kallsyms);
/* Only links hold a driver's module, so the programs stay loaded for the next time. */
void gpu_sources_detach(struct gpu_sources *gpu);
/* Looks for drivers that have arrived. Cheap enough to call every second. */
void gpu_sources_poll(struct gpu_sources *gpu);
/* Submissions whose program the kernel skipped because it was already running on that CPU. */
uint64_t gpu_sources_skipped(const struct gpu_sources *gpu);
void gpu_sources_describe(const struct gpu_sources *gpu, struct source_status *status);
void gpu_sources_release(struct gpu_sources *gpu);
