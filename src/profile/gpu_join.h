/*
 * Joins the events of GPU jobs, live or from a trace, on their fence's context and sequence number.
 *
 * "Run" means handed to the ring, where a job may still wait behind others. So, in the order of
 * completion: start = max(run, the ring's previous end). That needs every job on the ring, also
 * those that are charged to no one. Events must come in time order. Repeats of one step, as when
 * a driver and the scheduler both report it, are harmless.
 */
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "base/map.h"

/* Longer than any driver's own timeout. */
#define GPU_JOB_TIMEOUT_NS (2 * NS_PER_MINUTE)
#define GPU_MAX_PENDING_JOBS 131072
#define GPU_MAX_RINGS 4096

/* Where jobs run one at a time. */
struct gpu_ring {
	char device[48]; /* the label `gpu`; "" when unknown */
	char engine[32];
	bool estimated; /* its driver does not say when a job starts */
	uint32_t number;
	int64_t last_end;
};

enum gpu_step {
	GPU_QUEUED,
	GPU_RUN,       /* for i915: added, and then "in" where the kernel reports it */
	GPU_PREEMPTED, /* i915's "out" */
	GPU_DONE,      /* the scheduler's word */
	GPU_SIGNALED, /* any fence: the end of a job that ran, or the cancelling of one that did not
	               */
	GPU_RETIRED,  /* long after the end, so a job that is still pending has lost it */
};

struct gpu_event {
	enum gpu_step step;
	int64_t time;
	uint64_t context, seqno;
	struct gpu_ring *ring; /* NULL if the event does not name it */
	/* For GPU_QUEUED: the caller's own handle, or NULL for a job that is charged to no one. */
	void *submitter;
};

/* It waited from `queued` for `wait`, and had been executing for `execution` when it ended. */
struct gpu_job {
	const struct gpu_ring *ring;
	void *submitter;
	int64_t queued, end;
	int64_t wait, execution;
	bool estimated;
};

/* Jobs that are in no profile. */
struct gpu_losses {
	uint64_t cancelled; /* never ran, as when their process was killed */
	uint64_t unended;
	uint64_t unqueued; /* were queued before the first event, so their submitter is unknown */
};

/* Set the callbacks and zero the rest. */
struct gpu_join {
	void (*finished)(const struct gpu_job *job, void *context); /* if it has a submitter */
	void (*release)(void *submitter); /* once for each that was passed in; may be NULL */
	void *context;

	struct gpu_losses losses; /* the caller may take and clear them */
	struct map pending, rings;
	int64_t lost_at;
	bool has_lost;
};

/*
 * Finds or adds a ring; NULL beyond the limit. `scheduler` tells apart rings of one name, and may
 * be 0. `driver` may be "". The queues of a driver whose firmware does the scheduling become one
 * ring for each kind of engine.
 */
struct gpu_ring *gpu_join_ring(struct gpu_join *join, uint64_t scheduler, const char *driver,
                               const char *device, const char *engine);

void gpu_join_add(struct gpu_join *join, const struct gpu_event *event);
/* Some events before `time` are missing: jobs that they may have been ahead of become estimates. */
void gpu_join_note_loss(struct gpu_join *join, int64_t time);
/* Gives up on the jobs that were first seen before `time`. */
void gpu_join_expire(struct gpu_join *join, int64_t time);
void gpu_join_release(struct gpu_join *join);
