/* What one instruction does to a function's frame, and where control goes next. */
#pragma once

#include <stdbool.h>

#include "base/cursor.h"
#include "bpf/table.h"

#define DEPTH_UNKNOWN INT32_MIN
#define MAX_FRAME_BYTES (1 << 30)

/* Depths are bytes below the CFA: on entry, the stack pointer's is 8 on x86-64 and 0 on arm64. */
struct frame_state {
	int32_t sp_depth;
	int32_t fp_depth; /* while the frame pointer points into the frame */
	int16_t fp_slot;
	union {
		int16_t bx_slot, ra_slot; /* as in a rule */
	};
	bool is_outermost; /* rbp was cleared or x30 overwritten unsaved, as a thread begins */
};

#define FRAME_STATE_AT_DEPTH(depth)                                                                \
	{                                                                                          \
		depth, DEPTH_UNKNOWN, SLOT_UNCHANGED, {SLOT_UNCHANGED}, false                      \
	}

enum flow {
	FLOW_INVALID,
	FLOW_ON,
	FLOW_PADDING,
	FLOW_CALL,
	FLOW_BRANCH, /* to the target, or on */
	FLOW_JUMP,
	FLOW_INDIRECT_JUMP,
	FLOW_RETURN,
	FLOW_STOP,
	FLOW_NEXT_FUNCTION, /* it starts one, so the call before it never returns */
};

struct effect {
	enum flow flow;
	uint8_t length;
	int64_t distance; /* to the target, from the instruction's start */
};

static inline int32_t deeper(int32_t depth, int64_t bytes)
{
	if (depth == DEPTH_UNKNOWN || bytes > MAX_FRAME_BYTES || bytes < -MAX_FRAME_BYTES ||
	    depth + bytes > MAX_FRAME_BYTES || depth + bytes < -MAX_FRAME_BYTES)
		return DEPTH_UNKNOWN;
	return (int32_t)(depth + bytes);
}
