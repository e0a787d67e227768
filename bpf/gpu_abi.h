/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
#pragma once

#include "bpf/abi.h"

enum gpu_record_kind {
	GPU_RECORD_QUEUED,
	GPU_RECORD_RUN,
	GPU_RECORD_PREEMPTED,
	GPU_RECORD_DONE,
	GPU_RECORD_SIGNALED,
	GPU_RECORD_RETIRED,
	GPU_RECORD_MOVE,
	GPU_RECORD_FENCE_WAIT,
	GPU_RECORD_VBLANK,
};

struct gpu_place {
	__u64 scheduler;
	char driver[16], device[32], engine[24];
};

/* If it has a stack, that is the RECORD_GPU_STACK just before it, with the same slot and time. */
struct gpu_record {
	struct record_header header;
	__u32 kind;
	__u32 drops; /* DROPPED_GPU_EVENTS so far, which places a loss among the events */
	union {
		struct {
			__u64 context, seqno;
		} fence;
		struct {
			__u64 bytes;
			__u32 from, to;
		} move;
		__u64 waited;
		__u32 crtc;
	};
	struct gpu_place place; /* left off where it is not known */
};
