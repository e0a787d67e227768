/* What one x86-64 instruction does to a function's frame, and where control goes next. */
#pragma once

#include <stdbool.h>

#include "base/cursor.h"
#include "bpf/table.h"

#define DEPTH_UNKNOWN INT32_MIN

/* Depths are bytes below the CFA: the stack pointer's is 8 when a function is entered. */
struct frame_state {
	int32_t sp_depth;
	int32_t fp_depth; /* while rbp points into the frame */
	int8_t fp_slot, bx_slot;
	bool is_outermost; /* rbp was cleared without being saved, as the ABI has a thread begin */
};

#define FRAME_STATE_AT_ENTRY                                                                       \
	((struct frame_state){8, DEPTH_UNKNOWN, SLOT_UNCHANGED, SLOT_UNCHANGED, false})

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
};

struct effect {
	enum flow flow;
	uint8_t length;
	int64_t distance; /* to the target, from the instruction's start */
};

/* Decodes the instruction at `code` and applies it to `state`. */
struct effect stack_effect(struct cursor code, struct frame_state *state);
union rule frame_state_rule(const struct frame_state *state);
