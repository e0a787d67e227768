/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The steps of a walk on x86-64. Only bpf/unwind.h includes it. */
#pragma once

/* Where the kernel's signal frame keeps the interrupted registers, in words from its ucontext. */
enum {
	SIGNAL_FP = 15,
	SIGNAL_BX = 16,
	SIGNAL_SP = 20,
	SIGNAL_PC = 21
};

INLINE enum walk_end step_signal(struct walk *walk, struct stack_memory *memory)
{
	__u64 context = walk->regs[REG_SP];

	if (stack_read(memory, context + 8ULL * SIGNAL_FP, &walk->regs[REG_FP]) ||
	    stack_read(memory, context + 8ULL * SIGNAL_BX, &walk->regs[REG_BX]) ||
	    stack_read(memory, context + 8ULL * SIGNAL_SP, &walk->regs[REG_SP]) ||
	    stack_read(memory, context + 8ULL * SIGNAL_PC, &walk->pc))
		return WALK_UNREADABLE;
	walk->known = 1 << REG_SP | 1 << REG_FP | 1 << REG_BX;
	walk->interrupted = 1;
	return WALK_ON;
}

INLINE enum walk_end step_frame_pointer(struct walk *walk, struct stack_memory *memory)
{
	__u64 fp = walk->regs[REG_FP];

	if (!walk_knows(walk, REG_FP))
		return WALK_BAD_FRAME_POINTER;
	if (fp == 0 && walk_at_stack_top(walk))
		return WALK_WHOLE;
	if (fp < walk->regs[REG_SP] || (fp & 7))
		return WALK_BAD_FRAME_POINTER;
	if (stack_read(memory, fp, &walk->regs[REG_FP]) || stack_read(memory, fp + 8, &walk->pc) ||
	    !walk->pc)
		return WALK_BAD_FRAME_POINTER;
	walk->regs[REG_SP] = fp + 16;
	walk->known = 1 << REG_SP | 1 << REG_FP;
	walk->interrupted = 0;
	return WALK_ON;
}

INLINE enum walk_end step_cfa(struct walk *walk, struct stack_memory *memory, union rule rule)
{
	__u64 cfa = walk->regs[rule.base] + rule.offset;
	__u64 fp = walk_knows(walk, REG_FP) ? walk->regs[REG_FP] : 0;
	__u32 known = 1 << REG_SP, was_interrupted = walk->interrupted;

	if (!walk_knows(walk, rule.base))
		return WALK_UNSUPPORTED;
	if ((rule.flags & RULE_DEREF) && stack_read(memory, cfa, &cfa))
		return WALK_UNREADABLE;
	cfa += (rule.flags & RULE_PLUS_WORD) ? 8 : 0;
	if (rule.kind == RULE_RA_IN_REGISTER) {
		if (!walk_knows(walk, rule.ra_register))
			return WALK_UNSUPPORTED;
		walk->pc = walk->regs[rule.ra_register];
	} else if (rule.base == REG_SP && !(rule.flags & RULE_DEREF) && rule.offset <= 0) {
		return WALK_UNSUPPORTED; /* it would go round in a circle */
	} else if (stack_read(memory, cfa - 8, &walk->pc)) {
		return WALK_UNREADABLE;
	}
	known |= restore_register(walk, memory, REG_BX, rule.bx_slot,
	                          (rule.flags & RULE_BX_BY_FP) ? fp : cfa);
	known |= restore_register(walk, memory, REG_FP, rule.fp_slot,
	                          (rule.flags & RULE_FP_BY_FP) ? fp : cfa);
	walk->regs[REG_SP] = cfa;
	walk->known = known;
	walk->interrupted = 0;
	return walk->pc ? WALK_ON : end_at_null(walk, was_interrupted);
}

/*
 * Finds the frame that a goroutine left for the thread's stack. Sets `pc` too if it is not on the
 * stack. The runtime moves stacks, so it keeps their addresses only in the goroutine's g.
 */
INLINE enum walk_end find_goroutine(struct walk *walk, struct stack_memory *memory, union rule rule,
                                    __u64 *ret_cfa)
{
	__u64 slot = rule.fp_slot * 8LL, g, word;

	if (rule.flags == GO_STEP_DEPTH) {
		if (stack_read(memory, walk->regs[REG_SP] + slot, &word) ||
		    stack_read(memory, walk->regs[REG_SP] + slot + 8, &g) ||
		    (g && stack_read(memory, g + GO_STACK_END, ret_cfa)))
			return WALK_UNREADABLE;
		*ret_cfa = (g ? *ret_cfa - word : word) + rule.offset;
		return WALK_ON;
	}
	if (!walk->go_thread_pointer)
		return WALK_WHOLE;
	if (stack_read(memory, walk->go_thread_pointer + rule.offset, &g) ||
	    stack_read(memory, g + GO_THREAD, &word) || stack_read(memory, word + slot, &g))
		return WALK_UNREADABLE;
	if (!g)
		return WALK_WHOLE; /* it was preempted, and the scheduler goes on from here */
	if (stack_read(memory, g + GO_SAVED_SP, ret_cfa) ||
	    stack_read(memory, g + GO_SAVED_PC, &walk->pc))
		return WALK_UNREADABLE;
	*ret_cfa += rule.flags == GO_STEP_SAVED_CALL ? 8 : 0;
	return WALK_ON;
}

INLINE enum walk_end step_to_goroutine(struct walk *walk, struct stack_memory *memory,
                                       union rule rule)
{
	__u64 cfa = 0;
	enum walk_end end = find_goroutine(walk, memory, rule, &cfa);

	if (end != WALK_ON)
		return end;
	if (rule.flags != GO_STEP_SAVED_PC && stack_read(memory, cfa - 8, &walk->pc))
		return WALK_UNREADABLE;
	walk->regs[REG_SP] = cfa;
	walk->known = 1 << REG_SP;
	walk->interrupted = 0;
	return WALK_ON;
}

INLINE enum walk_end step_go(struct walk *walk, struct stack_memory *memory, union rule rule)
{
	__u32 step = rule.flags;
	enum walk_end end;

	if (step != GO_STEP_INJECTED && step != GO_STEP_NEXT_GOROUTINE)
		return step_to_goroutine(walk, memory, rule);
	rule = (union rule){.kind = RULE_CFA,
	                    .base = REG_SP,
	                    .offset = rule.offset,
	                    .fp_slot = rule.fp_slot,
	                    .bx_slot = SLOT_LOST};
	end = step_cfa(walk, memory, rule);
	if (step == GO_STEP_INJECTED)
		walk->interrupted = 1;
	else
		walk->go_thread_pointer = 0;
	return end;
}
