/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * The steps of a walk on arm64. Only bpf/unwind.h includes it. The link register is known only in
 * an interrupted frame. A frame record may lie anywhere in its frame, so after a step through one
 * the stack pointer is not known, and regs[REG_SP] is the least that it can be.
 */
#pragma once

/* Where the kernel's signal frame keeps the interrupted registers, in words from its start. */
enum {
	SIGNAL_X0 = 39,
	SIGNAL_FP = SIGNAL_X0 + 29,
	SIGNAL_LR,
	SIGNAL_SP,
	SIGNAL_PC
};

/* The most that the frame above the outermost frame record is taken to hold. */
#define ROOT_FRAME_BYTES 512
/* What Go's signal handler pushes to fake a call: the link register, and padding. */
#define GO_INJECTED_BYTES 16

INLINE enum walk_end step_signal(struct walk *walk, struct stack_memory *memory)
{
	__u64 context = walk->regs[REG_SP];

	if (!walk_knows(walk, REG_SP))
		return WALK_UNSUPPORTED;
	if (stack_read(memory, context + 8ULL * SIGNAL_FP, &walk->regs[REG_FP]) ||
	    stack_read(memory, context + 8ULL * SIGNAL_LR, &walk->regs[REG_LR]) ||
	    stack_read(memory, context + 8ULL * SIGNAL_SP, &walk->regs[REG_SP]) ||
	    stack_read(memory, context + 8ULL * SIGNAL_PC, &walk->pc) ||
	    stack_read(memory, context + 8ULL * SIGNAL_X0, &walk->regs[REG_AX]))
		return WALK_UNREADABLE;
	walk->known = 1 << REG_SP | 1 << REG_FP | 1 << REG_LR;
	walk->interrupted = 1;
	return WALK_ON;
}

INLINE enum walk_end step_frame_pointer(struct walk *walk, struct stack_memory *memory)
{
	__u64 fp = walk->regs[REG_FP], sp = walk->regs[REG_SP];

	if (!walk_knows(walk, REG_FP))
		return WALK_BAD_FRAME_POINTER;
	if (fp == 0 && sp + ROOT_FRAME_BYTES >= walk->root_floor && sp <= walk->stack_top)
		return WALK_WHOLE;
	/* Go's record lies a word below its frame. */
	if (fp + 8 < sp || (fp & 7))
		return WALK_BAD_FRAME_POINTER;
	if (stack_read(memory, fp, &walk->regs[REG_FP]) || stack_read(memory, fp + 8, &walk->pc) ||
	    !walk->pc)
		return WALK_BAD_FRAME_POINTER;
	walk->pc &= walk->code_mask;
	walk->regs[REG_SP] = fp + 16;
	walk->known = 1 << REG_FP;
	walk->interrupted = 0;
	return WALK_ON;
}

/* Sets the stack pointer from the frame's record. Returns 0, or non-zero if it has none. */
INLINE int recover_stack_pointer(struct walk *walk, union rule rule)
{
	__u64 sp = walk->regs[REG_FP] - rule.fp_slot * 8LL -
	           ((rule.flags & RULE_SLOTS_BY_BASE) ? 0 : rule.offset);

	if (!walk_knows(walk, REG_FP) || !rule_has_frame_record(rule) ||
	    sp - walk->regs[REG_SP] > USUAL_STACK_BYTES || (sp & 15))
		return -1;
	walk->regs[REG_SP] = sp;
	return 0;
}

INLINE enum walk_end step_cfa(struct walk *walk, struct stack_memory *memory, union rule rule)
{
	__u32 was_interrupted = walk->interrupted;
	__u32 link = rule.kind == RULE_RA_IN_REGISTER ? rule.ra_register : REG_LR;
	__u64 origin, cfa;

	if (!walk_knows(walk, rule.base)) {
		if (rule.base != REG_SP)
			return WALK_UNSUPPORTED;
		if (recover_stack_pointer(walk, rule))
			return WALK_BAD_FRAME_POINTER;
	}
	origin = walk->regs[rule.base];
	cfa = origin + rule.offset;
	origin = (rule.flags & RULE_SLOTS_BY_BASE) ? origin : cfa;
	if (rule.ra_slot == SLOT_UNCHANGED) {
		if (!walk_knows(walk, link))
			return WALK_UNSUPPORTED;
		walk->pc = walk->regs[link % REG_COUNT];
	} else if (rule.ra_slot == SLOT_LOST || (rule.base == REG_SP && rule.offset <= 0)) {
		return WALK_UNSUPPORTED;
	} else if (stack_read(memory, origin + rule.ra_slot * 8LL, &walk->pc)) {
		return WALK_UNREADABLE;
	}
	walk->pc &= walk->code_mask;
	walk->known = 1 << REG_SP | restore_register(walk, memory, REG_FP, rule.fp_slot, origin);
	walk->regs[REG_SP] = cfa;
	walk->interrupted = 0;
	return walk->pc ? WALK_ON : end_at_null(walk, was_interrupted);
}

/* Finds the thread's goroutine from x28, which Go keeps for a g but C code may use for anything. */
INLINE enum walk_end find_goroutine(struct walk *walk, struct stack_memory *memory, union rule rule,
                                    __u64 *ret_g)
{
	__u64 thread, word;

	if (!walk->go_thread_pointer)
		return WALK_WHOLE;
	/* The first word of an m is its own g, which must lead back to it. */
	if (stack_read(memory, walk->go_thread_pointer + GO_THREAD, &thread) ||
	    stack_read(memory, thread, &word) || stack_read(memory, word + GO_THREAD, &word) ||
	    word != thread || stack_read(memory, thread + rule.fp_slot * 8LL, ret_g))
		return WALK_UNREADABLE;
	return *ret_g ? WALK_ON : WALK_WHOLE;
}

/*
 * `offset` is the size of the frame that was left on the goroutine's stack, with the return address
 * at its bottom. For GO_STEP_SAVED_PC none was left, and it is where the g keeps the link register.
 */
INLINE enum walk_end step_to_goroutine(struct walk *walk, struct stack_memory *memory,
                                       union rule rule)
{
	__u64 g = 0, sp = 0, depth;
	enum walk_end end;

	if (rule.flags == GO_STEP_DEPTH) {
		if (!walk_knows(walk, REG_SP) || stack_read(memory, walk->regs[REG_SP], &g) ||
		    stack_read(memory, walk->regs[REG_SP] + 8, &depth) ||
		    (g && stack_read(memory, g + GO_STACK_END, &sp)))
			return WALK_UNREADABLE;
		sp = g ? sp - depth : depth;
	} else if ((end = find_goroutine(walk, memory, rule, &g)) != WALK_ON) {
		return end;
	} else if (stack_read(memory, g + GO_SAVED_SP, &sp)) {
		return WALK_UNREADABLE;
	}
	walk->interrupted = 0;
	if (rule.flags == GO_STEP_SAVED_PC) {
		walk->regs[REG_SP] = sp;
		walk->known = 1 << REG_SP | 1 << REG_LR;
		return stack_read(memory, g + GO_SAVED_PC, &walk->pc) ||
		                       stack_read(memory, g + rule.offset, &walk->regs[REG_LR])
		               ? WALK_UNREADABLE
		               : WALK_ON;
	}
	walk->regs[REG_SP] = sp + rule.offset;
	walk->known = 1 << REG_SP;
	return stack_read(memory, sp, &walk->pc) ? WALK_UNREADABLE : WALK_ON;
}

INLINE enum walk_end step_go(struct walk *walk, struct stack_memory *memory, union rule rule)
{
	__u32 step = rule.flags;
	enum walk_end end;

	if (step != GO_STEP_INJECTED && step != GO_STEP_NEXT_GOROUTINE)
		return step_to_goroutine(walk, memory, rule);
	rule.flags = RULE_SLOTS_BY_BASE;
	end = step_cfa(walk, memory, rule);
	if (step == GO_STEP_NEXT_GOROUTINE)
		walk->go_thread_pointer = 0;
	if (step == GO_STEP_NEXT_GOROUTINE || end != WALK_ON)
		return end;
	if (stack_read(memory, walk->regs[REG_SP], &walk->regs[REG_LR]))
		return WALK_UNREADABLE;
	walk->regs[REG_SP] += GO_INJECTED_BYTES;
	walk->known |= 1 << REG_LR;
	walk->interrupted = 1;
	return WALK_ON;
}
