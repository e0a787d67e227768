/* The larger members of architecture_arm64, and what they share. */
#pragma once

#include "symbols/architecture.h"

#define ARM64_SVC 0xd4000001
#define ARM64_NOP 0xd503201f

/* 0, which is no instruction, beyond the code. */
static inline uint32_t arm64_word(struct cursor code, uint64_t offset)
{
	(void)cursor_take(&code, offset);
	return cursor_fixed(&code, 4);
}

/* `add x29, sp, N`, of which `mov x29, sp` is one. */
static inline bool arm64_sets_frame_pointer(uint32_t word)
{
	return (word & 0xff8003ff) == 0x910003fd;
}

/* The slots are in words from the CFA and may be far from it, or are SLOT_UNCHANGED or SLOT_LOST.
 */
union rule arm64_rule(unsigned base, int32_t offset, int64_t fp_slot, int64_t ra_slot);

struct effect arm64_effect(struct cursor code, struct frame_state *state);
union rule arm64_rule_of_state(const struct frame_state *state);
int arm64_find_return(struct cursor code);
void arm64_add_go_rows(const struct go_table *table, const struct go_function *function,
                       struct table_builder *builder);
