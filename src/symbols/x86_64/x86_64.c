#include "symbols/x86_64/x86_64.h"

/* mov $15, %rax; syscall */
static const char SIGRETURN[] = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";

static bool sets_frame_pointer(struct cursor code)
{
	return memmem(code.at, cursor_left(&code), "\x48\x89\xe5", 3);
}

static size_t clone_length(struct cursor code)
{
	enum {
		SYSCALL = 0x050f,
		REACH = 16
	};
	const uint8_t *start = code.at, *clears_fp;

	if (cursor_fixed(&code, 2) != SYSCALL)
		return 0;
	clears_fp = memmem(code.at, MIN(cursor_left(&code), REACH), "\x31\xed", 2);
	return clears_fp && memmem(code.at, clears_fp - code.at, "\x85\xc0", 2) ? clears_fp - start
	                                                                        : 0;
}

/* __start_context has no dynamic symbol, so it is known by its start: mov %rbx,%rsp. */
static bool starts_coroutines(struct cursor code)
{
	enum {
		ENDBR64 = 0xfa1e0ff3,
		MOVE_BX_TO_SP = 0xdc8948
	};
	uint64_t bytes = cursor_fixed(&code, 8);

	return (((uint32_t)bytes == ENDBR64 ? bytes >> 32 : bytes) & 0xffffff) == MOVE_BX_TO_SP;
}

/* A stub's first 16 bytes hold a `jmp *slot(%rip)`. */
static uint64_t stub_slot(struct cursor in, uint64_t address)
{
	static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa}, move_to_r11[] = {0x41, 0xbb};
	const uint8_t *start = in.at;
	int32_t distance;

	if (cursor_left(&in) > 4 && memcmp(in.at, endbr64, 4) == 0)
		in.at += 4;
	if (cursor_left(&in) > 6 && memcmp(in.at, move_to_r11, 2) == 0)
		in.at += 6;
	if (cursor_left(&in) && *in.at == 0xf2)
		in.at++;
	if (cursor_fixed(&in, 2) != 0x25ff)
		return 0;
	distance = (int32_t)cursor_fixed(&in, 4);
	return in.failed ? 0 : address + (in.at - start) + distance;
}

const struct architecture architecture_x86_64 = {
	.instruction_unit = 1,
	.registers = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
	.relocations = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE,
                        R_X86_64_RELATIVE},
	.at_entry = FRAME_STATE_AT_DEPTH(8),
	.sigreturn = SIGRETURN,
	.sigreturn_size = sizeof(SIGRETURN) - 1,
	.effect = x86_64_effect,
	.rule_of_state = x86_64_rule_of_state,
	.sets_frame_pointer = sets_frame_pointer,
	.clone_length = clone_length,
	.starts_coroutines = starts_coroutines,
	.stub_slot = stub_slot,
	.add_go_rows = x86_64_add_go_rows,
	.find_return = x86_64_find_return,
};
