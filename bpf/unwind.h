/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * One step of a stack walk, compiled for the kernel and for the host. Each includer defines how
 * stack memory is read: from the running task, or from the copy that came with a sample.
 */
#pragma once

#include "bpf/abi.h"

#define USUAL_STACK_BYTES (8ULL << 20)

struct stack_memory;

/* Returns 0, or non-zero if the word cannot be had. */
static int stack_read(struct stack_memory *memory, __u64 address, __u64 *ret_word);

INLINE int walk_knows(const struct walk *walk, __u32 reg)
{
	return (walk->known >> reg) & 1;
}

/* A return address may belong to the next function, so the byte before it is looked up. */
INLINE __u64 walk_lookup_address(const struct walk *walk)
{
	return walk->pc - !walk->interrupted;
}

/* The address to name the frame by. Trampolines are returned to without having made a call. */
INLINE __u64 walk_frame_address(const struct walk *walk, union rule rule)
{
	if (rule.kind == RULE_SIGNAL || rule.kind == RULE_COROUTINE)
		return walk->pc;
	return walk_lookup_address(walk);
}

INLINE int walk_at_stack_top(const struct walk *walk)
{
	return walk->regs[REG_SP] >= walk->root_floor && walk->regs[REG_SP] <= walk->stack_top;
}

/* Yields the register's bit of `known`. A register that is lost stops only a rule that needs it. */
INLINE __u32 restore_register(struct walk *walk, struct stack_memory *memory, __u32 reg, __s64 slot,
                              __u64 origin)
{
	if (slot == SLOT_UNCHANGED)
		return walk->known & (1 << reg);
	if (slot == SLOT_LOST || stack_read(memory, origin + slot * 8, &walk->regs[reg]))
		return 0;
	return 1 << reg;
}

/* Coroutine libraries end their stacks so. In the midst of the thread's own, it is a misreading. */
INLINE enum walk_end end_at_null(const struct walk *walk, int was_interrupted)
{
	int is_elsewhere = walk->stack_top - walk->regs[REG_SP] > USUAL_STACK_BYTES;

	return walk_at_stack_top(walk) || (is_elsewhere && !was_interrupted) ? WALK_WHOLE
	                                                                     : WALK_UNMAPPED;
}

#ifdef FOR_ARM64
#include "bpf/arm64/steps.h"
#else
#include "bpf/x86_64/steps.h"
#endif

/* Moves `walk` to the caller's frame, or says why there is none. */
INLINE enum walk_end walk_step(struct walk *walk, struct stack_memory *memory, union rule rule)
{
	walk->by_frame_pointer = rule.kind == RULE_FRAME_POINTER;
	switch (rule.kind) {
	case RULE_CFA:
	case RULE_RA_IN_REGISTER:
	case RULE_CLONE:
		if (rule.kind == RULE_CLONE && walk->interrupted && !walk->regs[REG_AX])
			return WALK_WHOLE;
		return step_cfa(walk, memory, rule);
	case RULE_FRAME_POINTER:
		return step_frame_pointer(walk, memory);
	case RULE_SIGNAL:
		return step_signal(walk, memory);
	case RULE_GO:
		return step_go(walk, memory, rule);
	case RULE_ROOT:
	case RULE_COROUTINE:
		return WALK_WHOLE;
	case RULE_ENTRY:
		return walk_at_stack_top(walk) ? WALK_WHOLE : WALK_NO_RULE;
	case RULE_NONE:
		return WALK_NO_RULE;
	default:
		return WALK_UNSUPPORTED;
	}
}
