/* What GPU activity becomes in a batch: the gpu types, spans and notes. Times are the wall clock's.
 */
#pragma once

#include "profile/batch.h"
#include "profile/gpu_join.h"

enum gpu_type {
	GPU_TYPE_EXECUTION = 1, /* "gpu" */
	GPU_TYPE_WAIT = 2,      /* "gpu-wait" */
	GPU_TYPE_BYTES = 4,     /* "gpu-bytes" */
	GPU_ALL_TYPES = 7,
};

/* Set `batch` and `types`, and zero the rest. It serves that one batch. */
struct gpu_batch {
	struct batch *batch;
	unsigned types;
	struct map targets; /* by ring and labels */
};

/* Who did it, in the batch's own ids. */
struct gpu_actor {
	uint32_t stack, thread, labels;
};

/* `clock_offset` is added to the job's times. It counts, whole, at the time when it ended. */
void gpu_batch_add_job(struct gpu_batch *out, const struct gpu_job *job, int64_t clock_offset,
                       struct gpu_actor actor);
/*
 * A kernel that ended at `time`, by its runtime's word; its span is the caller's to add. Its name
 * waits in the sample's `lines` for gpu_batch_add_engine_frames(), which makes it the leaf.
 */
void gpu_batch_add_kernel(struct gpu_batch *out, int64_t time, const struct span *span,
                          const char *device, const char *engine, const char *name,
                          struct gpu_actor actor);
/* Likewise with no span. */
void gpu_batch_add_copy(struct gpu_batch *out, int64_t time, int64_t bytes, const char *device,
                        const char *route, struct gpu_actor actor);
/* `from` and `to` are TTM placements. */
void gpu_batch_add_move(struct gpu_batch *out, int64_t time, int64_t bytes, const char *device,
                        uint32_t from, uint32_t to, struct gpu_actor actor);
void gpu_batch_add_fence_wait(struct gpu_batch *out, int64_t start, int64_t duration,
                              struct gpu_actor actor);
void gpu_batch_add_vblank(struct gpu_batch *out, int64_t time, uint32_t crtc,
                          struct gpu_actor actor);

/* Adds a note for each kind of loss, and clears them. `dropped` submissions never reached the join.
 */
void gpu_batch_add_losses(struct gpu_batch *out, struct gpu_losses *losses, uint64_t dropped,
                          uint32_t labels);

/*
 * Ends the stack of each sample that has an `engine` label with a frame for that engine. Call it
 * once, when all are in and their stacks are final.
 */
void gpu_batch_add_engine_frames(struct batch *batch);
void gpu_batch_release(struct gpu_batch *out);
