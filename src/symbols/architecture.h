/* All that reading a file's code depends on the CPU for. See the folders x86_64/ and arm64/. */
#pragma once

#include "symbols/go_table.h"
#include "symbols/stack_effect.h"
#include "symbols/table_builder.h"

#define DWARF_REGISTERS 32
/* Code beyond this is not looked at by find_return(). */
#define FRAMELESS_MAX_BYTES 192

enum {
	FRAMELESS_NO = -1,      /* it has its frame, for all that can be told */
	FRAMELESS_UNSOUND = -2, /* the frame pointer is half set, and leads nowhere */
};

struct architecture {
	bool has_link_register;
	uint8_t instruction_unit;           /* every length is a multiple of it */
	uint8_t registers[DWARF_REGISTERS]; /* a rule's number plus one; 0 for those not followed */
	struct {
		uint32_t jump_slot, global_data, indirect, relative;
	} relocations;
	struct frame_state at_entry;
	const char *sigreturn; /* the code that a signal handler returns to */
	size_t sigreturn_size;

	/* Decodes the instruction at `code` and applies it to `state`. */
	struct effect (*effect)(struct cursor code, struct frame_state *state);
	union rule (*rule_of_state)(const struct frame_state *state);
	/* Whether any of the code points the frame pointer at the stack. */
	bool (*sets_frame_pointer)(struct cursor code);
	/* The length of a system call and a test of its result, if they start a thread; else 0. */
	size_t (*clone_length)(struct cursor code);
	/* Whether it is the function of glibc that one made by makecontext returns to. */
	bool (*starts_coroutines)(struct cursor code);
	/* The address of the slot that a PLT stub at `address` jumps through, or 0. */
	uint64_t (*stub_slot)(struct cursor code, uint64_t address);
	void (*add_go_rows)(const struct go_table *table, const struct go_function *function,
	                    struct table_builder *builder);
	/*
	 * Code that keeps frame pointers is still without a frame as it begins and as it ends, and
	 * stubs never have one. Following the frame pointer from there skips the direct caller. The
	 * instructions that are about to run tell whether that is so. Returns how many words above
	 * the stack pointer the return address lies (0 for a link register), or a FRAMELESS_ value.
	 */
	int (*find_return)(struct cursor code);
};

/* A build for arm64 leaves x86-64 out, with its decoder. The other way round, tests need both. */
extern const struct architecture architecture_x86_64, architecture_arm64;

#ifdef __aarch64__
#define NATIVE_ARCHITECTURE architecture_arm64
#else
#define NATIVE_ARCHITECTURE architecture_x86_64
#endif

/* NULL for a machine whose code is not read. */
static inline const struct architecture *architecture_of(uint16_t machine)
{
#ifndef __aarch64__
	if (machine == EM_X86_64)
		return &architecture_x86_64;
#endif
	return machine == EM_AARCH64 ? &architecture_arm64 : NULL;
}

/* REG_COUNT for a register that is not followed. */
static inline unsigned architecture_register(const struct architecture *architecture,
                                             uint64_t dwarf_number)
{
	return dwarf_number < DWARF_REGISTERS && architecture->registers[dwarf_number]
	               ? architecture->registers[dwarf_number] - 1U
	               : REG_COUNT;
}
