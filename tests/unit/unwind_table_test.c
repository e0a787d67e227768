/* libdw is the oracle: at both ends of each of its rows, our rule must say the same. */
#include "tests/unit/unit.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "symbols/index_writer.h"
#include "symbols/table_builder.h"
#include "tests/unit/indexed_file.h"
#include <sys/mman.h>

#define RA_COLUMN 16
#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition))                                                                  \
			fail_msg("at %#" PRIx64 ": %s", (uint64_t)address, #condition);            \
	} while (0)

static void check_register(Dwarf_Frame *frame, int reg, int slot, bool by_fp, Dwarf_Addr address)
{
	Dwarf_Op memory[3], *ops;
	size_t count;

	CHECK(dwarf_frame_register(frame, reg, memory, &ops, &count) == 0);
	/* With no rule, libdw takes rbp to be unchanged and rbx to be undefined. */
	if (count == 0) {
		CHECK(slot == SLOT_UNCHANGED || (ops && slot == SLOT_LOST));
	} else if (count == 2 && ops[1].atom == DW_OP_plus_uconst &&
	           llabs((int64_t)ops[1].number) < 8L * SLOT_LOST) {
		CHECK(!by_fp && slot * 8L == (int64_t)ops[1].number);
	} else if (count == 2 && ops[1].atom == DW_OP_breg6) {
		CHECK(by_fp && slot * 8L == (int64_t)ops[1].number);
	} else if (count == 1 && ops[0].atom == DW_OP_call_frame_cfa) {
		CHECK(!by_fp && slot == 0);
	} else {
		CHECK(slot == SLOT_LOST);
	}
}

static void check_cfa(Dwarf_Frame *frame, union rule rule, Dwarf_Addr address)
{
	Dwarf_Op *ops;
	size_t count;

	CHECK(dwarf_frame_cfa(frame, &ops, &count) == 0);
	if (count == 1 && ops[0].atom == DW_OP_bregx) {
		CHECK(rule.base == ops[0].number && rule.offset == (int64_t)ops[0].number2);
		CHECK(!(rule.flags & RULE_DEREF));
	} else if (count == 9) {
		bool pushed = address % 16 >= (unsigned)(ops[4].atom - DW_OP_lit0);

		CHECK(rule.base == REG_SP && rule.offset == (int64_t)ops[0].number + 8L * pushed);
	} else {
		CHECK(count >= 2 && ops[1].atom == DW_OP_deref && (rule.flags & RULE_DEREF));
		CHECK(rule.base == ops[0].atom - DW_OP_breg0 &&
		      rule.offset == (int64_t)ops[0].number);
	}
}

/* Returns whether we have a rule that can be walked. */
static bool check_row(Dwarf_Frame *frame, const struct index *index, Dwarf_Addr address)
{
	union rule rule = index_find_rule(index, address);
	Dwarf_Op memory[3], *ops;
	bool is_signal;
	size_t count;

	(void)dwarf_frame_info(frame, NULL, NULL, &is_signal);
	CHECK(is_signal == (rule.kind == RULE_SIGNAL));
	CHECK(dwarf_frame_register(frame, RA_COLUMN, memory, &ops, &count) == 0);
	CHECK((count == 0) == (rule.kind == RULE_ROOT));
	if (is_signal || count == 0)
		return true;
	if (ops[0].atom == DW_OP_regx) {
		CHECK(rule.kind == RULE_RA_IN_REGISTER && rule.ra_register == ops[0].number);
	} else if (count == 2 && (int64_t)ops[1].number == -8) {
		CHECK(rule.kind == RULE_CFA);
	} else {
		CHECK(rule.kind == RULE_UNSUPPORTED);
		return false;
	}
	CHECK(dwarf_frame_register(frame, REG_SP, memory, &ops, &count) == 0);
	if (count == 1 && ops[0].atom == DW_OP_regx) {
		CHECK(rule.base == ops[0].number && rule.offset == 0);
		return true;
	}
	check_cfa(frame, rule, address);
	check_register(frame, REG_FP, rule.fp_slot, rule.flags & RULE_FP_BY_FP, address);
	check_register(frame, REG_BX, rule.bx_slot, rule.flags & RULE_BX_BY_FP, address);
	return true;
}

static void compare_with_libdw(const char *path, size_t least_rows)
{
	AUTO(index_unmap) struct index index = {0};
	AUTO_CLOSE int fd = open(path, O_RDONLY);
	const struct index_segment *segments;
	size_t segment_count, rows = 0, unsupported = 0;
	bool in_coroutine_root = false;
	Dwarf_CFI *cfi;
	Elf *elf;

	index_of_file(path, &index);
	elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	cfi = dwarf_getcfi_elf(elf);
	assert_non_null(cfi);
	segments = index_part(&index, INDEX_SEGMENTS, sizeof(*segments), &segment_count);
	assert_int_equal(segment_count, 1);
	for (Dwarf_Addr address = segments->address, end;
	     address < segments->address + segments->size; address = end) {
		AUTO_FREE Dwarf_Frame *frame = NULL;

		end = address + 1;
		if (dwarf_cfi_addrframe(cfi, address, &frame) != 0)
			continue;
		(void)dwarf_frame_info(frame, NULL, &end, NULL);
		/* We depart from glibc's entry for __start_context, which claims a caller. */
		in_coroutine_root = index_find_rule(&index, address).kind == RULE_ROOT &&
		                    (in_coroutine_root ||
		                     index_find_rule(&index, address - 1).kind == RULE_COROUTINE);
		if (in_coroutine_root)
			continue;
		rows++;
		unsupported += !check_row(frame, &index, address);
		(void)check_row(frame, &index, end - 1);
	}
	print_message("%s: %zu rows agree, %zu of them as unsupported\n", path, rows, unsupported);
	assert_true(rows >= least_rows);
	assert_true(unsupported * 1000 < rows);
	(void)dwarf_cfi_end(cfi);
	(void)elf_end(elf);
}

TEST(libc_agrees_with_libdw)
{
	compare_with_libdw(compiler_file("-print-file-name=libc.so.6"), 15000);
}

TEST(libstdcxx_agrees_with_libdw)
{
	compare_with_libdw(compiler_file("-print-file-name=libstdc++.so.6"), 15000);
}

TEST(cc1_agrees_with_libdw)
{
	compare_with_libdw(compiler_file("-print-prog-name=cc1"), 150000);
}

/* Indexes a file as if it had no CFI, and holds the rules read off its code against that CFI. */
static void compare_code_with_cfi(const char *path, size_t least_percent)
{
	AUTO(index_unmap) struct index truth = {0}, read = {0};
	size_t count, total = 0, known = 0, wrong = 0;
	const struct index_segment *segment;

	index_of_file(path, &truth);
	index_without_cfi(path, &read);
	segment = index_part(&truth, INDEX_SEGMENTS, sizeof(*segment), &count);
	for (uint64_t address = segment->address; address < segment->address + segment->size;
	     address++) {
		union rule wanted = index_find_rule(&truth, address),
			   rule = index_find_rule(&read, address);

		if (wanted.kind != RULE_CFA || !index_find_function(&truth, address))
			continue;
		total++;
		known += rule.kind == RULE_CFA;
		if (rule.kind != RULE_CFA || rule.base != wanted.base ||
		    rule.offset == wanted.offset)
			continue;
		wrong++;
	}
	print_message("%s: %zu of %zu bytes have a rule, %zu another than the CFI's\n", path, known,
	              total, wrong);
	assert_true(known * 100 >= total * least_percent);
	assert_true(wrong * 1000 < known);
}

TEST(rules_read_off_the_code_agree_with_the_cfi)
{
	compare_code_with_cfi(compiler_file("-print-file-name=libc.so.6"), 80);
	compare_code_with_cfi(compiler_file("-print-file-name=libsqlite3.so"), 80);
	compare_code_with_cfi(compiler_file("-print-file-name=libstdc++.so.6"), 70);
}

static union rule rule_of_row(uint64_t row)
{
	/* Every thousandth page or so runs out of rules before it runs out of rows. */
	return rule_of_plain_frame(8 * (int)(row % (row % 100000 < 1000 ? 997 : 7)));
}

TEST(tables_of_any_size_find_every_row)
{
	static const uint64_t sizes[] = {1, 2, 639, 640, 641, 409599, 409601, 3000000};

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		AUTO(index_writer_release) struct index_writer writer = {.header.base = 4096};
		AUTO(index_unmap) struct index index = {0};
		AUTO_CLOSE int fd = memfd_create("index", 0);
		struct table_builder table = {.base = 4096};
		struct error err;

		for (uint64_t row = 0; row < sizes[i]; row++)
			table_builder_add(&table, 4100 + 3 * row, rule_of_row(row));
		table_builder_finish(&table, &writer.parts[INDEX_PAGES]);
		assert_ok(index_writer_finish(&writer, fd, &err));
		assert_ok(index_map(fd, &index, &err));
		assert_true(index_checksum_holds(&index));
		assert_int_equal(index_find_rule(&index, 4099).kind, RULE_NONE);
		for (uint64_t row = 0; row < sizes[i]; row++)
			assert_int_equal(index_find_rule(&index, 4100 + 3 * row + row % 3).bits,
			                 rule_of_row(row).bits);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libc_agrees_with_libdw),
		cmocka_unit_test(libstdcxx_agrees_with_libdw),
		cmocka_unit_test(cc1_agrees_with_libdw),
		cmocka_unit_test(rules_read_off_the_code_agree_with_the_cfi),
		cmocka_unit_test(tables_of_any_size_find_every_row),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
