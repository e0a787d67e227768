/*
 * Unwind rules for code that has no CFI (assembly, start files, musl), read off the code itself.
 * From each function's start, every path is followed with the depth of the stack. The result
 * counts only if it is consistent: paths agree where they meet, and each return finds the return
 * address on top. Where no start is known, a guess must also keep the ABI's alignment at every
 * call, and reach one such call or return.
 */
#pragma once

#include "base/array.h"
#include "symbols/architecture.h"

struct flow_step {
	struct frame_state before;
	uint32_t offset;
	uint8_t length;
	bool is_doubtful; /* reached only from a call, across padding: it may be the next function
	                   */
};

struct flow_edge {
	struct frame_state state;
	uint64_t offset;
};

struct code_flow {
	const struct architecture *architecture;
	struct elf_region code;
	bool is_one_function; /* so no other is guessed to start in it */
	uint64_t *budget;     /* of instructions still to decode, for the whole file */
	uint32_t
		*step_at; /* for each byte that starts a known instruction, its position plus one */
	uint8_t *is_start; /* for each byte: a function is known, or was found, to start here */
	ARRAY(struct flow_step) steps;
	ARRAY(struct flow_edge) edges, after_calls;
	ARRAY(struct flow_edge)
	switches; /* indirect jumps: unreached code after one may be its cases */
};

/* Returns 0 or -ENOMEM. */
int code_flow_init(struct code_flow *flow, const struct architecture *architecture,
                   struct elf_region code, uint64_t *budget);
/* Addresses outside the code are ignored. */
void code_flow_mark_start(struct code_flow *flow, uint64_t address);
/* `entry` is the file's entry point. */
void code_flow_run(struct code_flow *flow, uint64_t entry);
/* NULL unless an instruction that was understood starts there. */
const struct flow_step *code_flow_step(const struct code_flow *flow, uint64_t address);
/* The size of the function at the start of `code`, taken to end where no path goes on. */
uint64_t code_flow_measure(const struct architecture *architecture, struct cursor code);
void code_flow_release(struct code_flow *flow);
