/* arm64's tables and walks, on any machine. The tests in guests are those of `make test-arm64`. */
#define __TARGET_ARCH_arm64 // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#include "tests/unit/unit.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "bpf/unwind.h"
#include "symbols/arm64/arm64.h"
#include "tests/unit/indexed_file.h"

#define LIBC "/usr/aarch64-linux-gnu/lib/libc.so.6"
#define STACK 0x7ffff000ULL
#define SIGNATURE (0x5aULL << 48)
#define NOT_SAVED INT64_MAX
#define CODE(...)                                                                                  \
	cursor_over((const uint32_t[]){__VA_ARGS__}, sizeof((const uint32_t[]){__VA_ARGS__}))

#define PACIASP 0xd503233f
#define PUSH_RECORD 0xa9be7bfd /* stp x29, x30, [sp, -32]! */
#define SET_FP 0x910003fd      /* mov x29, sp */
#define CALL 0x94000010
#define POP_RECORD 0xa8c27bfd /* ldp x29, x30, [sp], 32 */
#define SPIN 0xb5000000       /* cbnz x0, . */
#define RET 0xd65f03c0
#define RETAA 0xd65f0bff

struct stack_memory {
	__u64 words[1024]; /* from STACK up */
};

static int stack_read(struct stack_memory *memory, __u64 address, __u64 *ret_word)
{
	if (address - STACK >= sizeof(memory->words) || address % 8)
		return -1;
	*ret_word = memory->words[(address - STACK) / 8];
	return 0;
}

/* In bytes from the CFA. */
static int64_t offset_of_slot(union rule rule, int slot)
{
	if (slot == SLOT_UNCHANGED)
		return NOT_SAVED;
	return slot * 8L - ((rule.flags & RULE_SLOTS_BY_BASE) ? rule.offset : 0);
}

static int64_t offset_by_libdw(Dwarf_Frame *frame, int reg)
{
	Dwarf_Op memory[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, reg, memory, &ops, &count), 0);
	return count == 2 && ops[1].atom == DW_OP_plus_uconst ? (int64_t)ops[1].number : NOT_SAVED;
}

/* GCC's CFI tells of a save or a restore some instructions late, and meanwhile both places hold. */
static bool is_same_place(union rule rule, int slot, int64_t wanted, bool is_exact)
{
	return wanted == NOT_SAVED || wanted == offset_of_slot(rule, slot) ||
	       (!is_exact && slot == SLOT_UNCHANGED && rule.offset > 0);
}

static bool agrees(Dwarf_Frame *frame, union rule rule, bool is_exact)
{
	int64_t ra = offset_by_libdw(frame, 30), fp = offset_by_libdw(frame, 29);
	Dwarf_Op *ops;
	size_t count;

	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	return count == 1 &&
	       (architecture_register(&architecture_arm64, ops->number) != rule.base ||
	        rule.offset == (int64_t)ops->number2) &&
	       is_same_place(rule, rule.ra_slot, ra, is_exact) &&
	       is_same_place(rule, rule.fp_slot, fp, is_exact);
}

/* Holds the rule of each instruction that has CFI against libdw's reading of that. */
static void compare_with_libdw(const struct index *index, size_t least_percent, size_t most_wrong)
{
	AUTO_CLOSE int fd = open(LIBC, O_RDONLY);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	size_t count, total = 0, known = 0, wrong = 0;
	const struct index_segment *code = index_part(index, INDEX_SEGMENTS, sizeof(*code), &count);

	assert_non_null(cfi);
	for (Dwarf_Addr at = code->address, end; at < code->address + code->size; at = end) {
		AUTO_FREE Dwarf_Frame *frame = NULL;

		end = at + 4;
		if (dwarf_cfi_addrframe(cfi, at, &frame) != 0)
			continue;
		for ((void)dwarf_frame_info(frame, NULL, &end, NULL); at < end; at += 4, total++) {
			union rule rule = index_find_rule(index, at);

			known += rule.kind == RULE_CFA;
			if (rule.kind == RULE_CFA && !agrees(frame, rule, !most_wrong) &&
			    wrong++ < 3)
				print_message("another rule at %#" PRIx64 "\n", (uint64_t)at);
		}
	}
	print_message("%zu of %zu instructions have a rule, %zu another than libdw's\n", known,
	              total, wrong);
	assert_true(total > 200000 && known * 100 >= total * least_percent);
	assert_true(wrong <= most_wrong);
	(void)dwarf_cfi_end(cfi);
	(void)elf_end(elf);
}

TEST(libc_agrees_with_libdw)
{
	AUTO(index_unmap) struct index index = {0};

	index_of_file(LIBC, &index);
	compare_with_libdw(&index, 99, 0);
}

TEST(rules_read_off_the_code_agree_with_the_cfi)
{
	AUTO(index_unmap) struct index index = {0};

	index_without_cfi(LIBC, &index);
	compare_with_libdw(&index, 85, 500);
}

TEST(libc_has_its_roots_and_stubs)
{
	AUTO(index_unmap) struct index index = {0};
	size_t count, stubs = 0, kinds[16] = {0};
	const struct index_function *functions;

	index_of_file(LIBC, &index);
	functions = index_part(&index, INDEX_FUNCTIONS, sizeof(*functions), &count);
	for (const struct index_function *each = functions; each < functions + count; each++) {
		uint64_t start = index.header->base + each->start;
		const char *name = index_string(&index, each->name);

		kinds[RULE_COROUTINE] += index_find_rule(&index, start - 1).kind == RULE_COROUTINE;
		for (uint64_t at = start; at < start + each->size; at += 4) {
			union rule rule = index_find_rule(&index, at);

			kinds[RULE_CLONE] += rule.kind == RULE_CLONE && strcmp(name, "clone") == 0;
			if (strcmp(name, "malloc@plt") == 0)
				stubs += rule.kind == RULE_CFA && rule.offset == 0 &&
				         rule.ra_slot == SLOT_UNCHANGED;
		}
	}
	assert_int_equal(stubs, 4);
	assert_int_equal(kinds[RULE_COROUTINE], 1);
	assert_int_equal(kinds[RULE_CLONE], 2);
}

static struct walk interrupted_at(uint64_t sp, uint64_t fp, uint64_t lr)
{
	return (struct walk){.regs = {[REG_SP] = sp, [REG_FP] = fp, [REG_LR] = lr},
	                     .code_mask = (1ULL << 48) - 1,
	                     .known = (1 << REG_COUNT) - 1,
	                     .interrupted = 1};
}

TEST(the_link_register_serves_only_the_interrupted_frame)
{
	union rule leaf = arm64_rule(REG_SP, 0, SLOT_UNCHANGED, SLOT_UNCHANGED);
	struct walk walk = interrupted_at(STACK, 77, SIGNATURE | 0x1000);
	struct stack_memory memory = {0};

	assert_int_equal(walk_step(&walk, &memory, leaf), WALK_ON);
	assert_int_equal(walk.pc, 0x1000);
	assert_int_equal(walk.regs[REG_SP], STACK);
	assert_int_equal(walk_step(&walk, &memory, leaf), WALK_UNSUPPORTED);
}

TEST(a_signed_return_address_is_found_in_a_large_frame)
{
	struct stack_memory memory = {.words = {[2] = 77, [3] = SIGNATURE | 0x2000}};
	struct walk walk = interrupted_at(STACK, 0, 0x1000);

	assert_int_equal(walk_step(&walk, &memory, arm64_rule(REG_SP, 80016, -10000, -9999)),
	                 WALK_ON);
	assert_int_equal(walk.pc, 0x2000);
	assert_int_equal(walk.regs[REG_FP], 77);
	assert_int_equal(walk.regs[REG_SP], STACK + 80016);
}

/* Generated code with 64 bytes of frame, its record at the bottom, under a C function with 48. */
TEST(after_a_frame_record_the_stack_pointer_comes_from_the_callers)
{
	struct stack_memory memory = {.words = {STACK + 80, 0x2000, [10] = 77, [11] = 0x3000}};
	struct walk walk = interrupted_at(STACK, STACK, 0), without_record;

	assert_int_equal(walk_step(&walk, &memory, (union rule){.kind = RULE_FRAME_POINTER}),
	                 WALK_ON);
	without_record = walk;
	assert_int_equal(walk_step(&walk, &memory, arm64_rule(REG_SP, 48, -4, -3)), WALK_ON);
	assert_int_equal(walk.pc, 0x3000);
	assert_int_equal(walk.regs[REG_SP], STACK + 64 + 48);
	assert_int_equal(
		walk_step(&without_record, &memory, arm64_rule(REG_SP, 48, SLOT_UNCHANGED, -3)),
		WALK_BAD_FRAME_POINTER);
}

TEST(a_leaf_has_no_frame_before_it_sets_x29_and_after_it_restores_it)
{
	struct cursor code = CODE(PACIASP, PUSH_RECORD, SET_FP, CALL, SPIN, POP_RECORD, SPIN, RET);

	for (int i = 0; i < 8; i++, (void)cursor_take(&code, 4))
		assert_int_equal(arm64_find_return(code), i < 3 || i > 5 ? 0 : FRAMELESS_NO);
	assert_int_equal(arm64_find_return(CODE(RETAA)), 0);
	assert_int_equal(arm64_find_return(CODE(SPIN)), FRAMELESS_NO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libc_agrees_with_libdw),
		cmocka_unit_test(rules_read_off_the_code_agree_with_the_cfi),
		cmocka_unit_test(libc_has_its_roots_and_stubs),
		cmocka_unit_test(the_link_register_serves_only_the_interrupted_frame),
		cmocka_unit_test(a_signed_return_address_is_found_in_a_large_frame),
		cmocka_unit_test(after_a_frame_record_the_stack_pointer_comes_from_the_callers),
		cmocka_unit_test(a_leaf_has_no_frame_before_it_sets_x29_and_after_it_restores_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
