#include "symbols/arm64/arm64.h"

#define BTI_C 0xd503245f

/* mov x8, #139; svc #0 */
static const char SIGRETURN[] = "\x68\x11\x80\xd2\x01\x00\x00\xd4";

static bool is_in_frame(int64_t slot)
{
	return slot != SLOT_UNCHANGED && slot != SLOT_LOST;
}

static int8_t narrow_slot(int64_t slot, int64_t shift)
{
	if (!is_in_frame(slot))
		return (int8_t)slot;
	return (int8_t)(slot + shift >= INT8_MIN && slot + shift < SLOT_LOST ? slot + shift
	                                                                     : SLOT_LOST);
}

/* Clang saves registers at the top of a frame, near the CFA. GCC and Go do at its bottom. */
union rule arm64_rule(unsigned base, int32_t offset, int64_t fp_slot, int64_t ra_slot)
{
	bool by_base = MIN(fp_slot, ra_slot) < INT8_MIN && offset % 8 == 0;
	int64_t shift = by_base ? offset / 8 : 0;
	union rule rule = {.kind = RULE_CFA,
	                   .base = base,
	                   .offset = offset,
	                   .flags = by_base ? RULE_SLOTS_BY_BASE : 0,
	                   .fp_slot = narrow_slot(fp_slot, shift),
	                   .ra_slot = narrow_slot(ra_slot, shift)};

	return rule.ra_slot == SLOT_LOST ? (union rule){.kind = RULE_UNSUPPORTED} : rule;
}

static bool sets_frame_pointer(struct cursor code)
{
	while (cursor_left(&code))
		if (arm64_sets_frame_pointer(cursor_fixed(&code, 4)))
			return true;
	return false;
}

/* Other system calls are tested against the range of errors, and only clone's result against 0. */
static size_t clone_length(struct cursor code)
{
	const uint32_t compare_x0_with_0 = 0xf100001f, branch_if_equal = 0x54000000,
		       branch_if_x0_is_0 = 0xb4000000;

	if (arm64_word(code, 0) != ARM64_SVC)
		return 0;
	if ((arm64_word(code, 4) & 0xff00001f) == branch_if_x0_is_0)
		return 8;
	return arm64_word(code, 4) == compare_x0_with_0 &&
	                       (arm64_word(code, 8) & 0xff00001f) == branch_if_equal
	               ? 12
	               : 0;
}

/* __startcontext has no dynamic symbol, so it is known by its start: mov x0, x19; cbnz x0. */
static bool starts_coroutines(struct cursor code)
{
	uint32_t first = arm64_word(code, 0);
	uint64_t at = first == ARM64_NOP || first == BTI_C ? 4 : 0;

	return arm64_word(code, at) == 0xaa1303e0 &&
	       (arm64_word(code, at + 4) & 0xff00001f) == 0xb5000000;
}

/* adrp x16, page; ldr x17, [x16, offset] */
static uint64_t stub_slot(struct cursor code, uint64_t address)
{
	uint64_t at = arm64_word(code, 0) == BTI_C ? 4 : 0;
	uint32_t page = arm64_word(code, at), load = arm64_word(code, at + 4);
	int64_t pages = (int32_t)((page & 0xffffe0) << 8 | (page >> 29 & 3) << 11) >> 11;

	if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	return ((address + at) & ~0xfffULL) + pages * 4096 + (load >> 10 & 0xfff) * 8ULL;
}

#define NUMBER(dwarf_number, position) [dwarf_number] = (position) + 1,

const struct architecture architecture_arm64 = {
	.has_link_register = true,
	.instruction_unit = 4,
	.registers = {ARM64_REGISTERS(NUMBER)},
	.relocations = {R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_IRELATIVE,
                        R_AARCH64_RELATIVE},
	.at_entry = FRAME_STATE_AT_DEPTH(0),
	.sigreturn = SIGRETURN,
	.sigreturn_size = sizeof(SIGRETURN) - 1,
	.effect = arm64_effect,
	.rule_of_state = arm64_rule_of_state,
	.sets_frame_pointer = sets_frame_pointer,
	.clone_length = clone_length,
	.starts_coroutines = starts_coroutines,
	.stub_slot = stub_slot,
	.add_go_rows = arm64_add_go_rows,
	.find_return = arm64_find_return,
};
