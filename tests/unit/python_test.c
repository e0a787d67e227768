/* Our knowledge of CPython, held against each interpreter that is found on this machine. */
#include "unit.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "collect/python/codes.h"
#include "collect/python/layouts.h"
#include "symbols/python_lines.h"

#define FOLDER "tests/workloads/python"

static FILE *run(const char *script, const char *python)
{
	FILE *output;

	assert_int_equal(setenv("PYTHON", python, 1), 0);
	output = popen(script, "r"); // NOLINT(cert-env33-c): the command is the test's own
	assert_non_null(output);
	return output;
}

static void for_each_interpreter(void (*check)(unsigned minor, const char *python))
{
	FILE *found = run(FOLDER "/interpreters", "");
	unsigned minor, checked = 0;
	char flags[8], python[4096];

	while (fscanf(found, "%u %7s %4095[^\n]", &minor, flags, python) == 3) {
		if (python_layout(minor) && text_equal(flags, "-")) {
			check(minor, python);
			checked++;
		}
	}
	assert_int_equal(pclose(found), 0);
	assert_true(checked > 0);
}

static void check_layout(unsigned minor, const char *python)
{
#define FIELD(name)                                                                                \
	{                                                                                          \
#name, python_layout(minor)->name                                                  \
	}
	const struct {
		const char *name;
		unsigned offset;
	} fields[] = {
		FIELD(main_interpreter),
		FIELD(first_thread),
		FIELD(next_thread),
		FIELD(thread_id),
		FIELD(thread_frame),
		FIELD(call_frame),
		FIELD(outer_call),
		FIELD(caller),
		FIELD(code),
		FIELD(instruction),
		FIELD(owner),
		FIELD(name),
		FIELD(file),
		FIELD(lines),
		FIELD(first_line),
		FIELD(bytecode),
		FIELD(ascii_text),
		FIELD(wide_text),
	};
	FILE *truth =
		run("program=$(mktemp) && trap 'rm -f $program' EXIT && "
	            "gcc -w -o $program " FOLDER "/layout.c -I \"$(\"$PYTHON\" -c "
	            "'import sysconfig; print(sysconfig.get_path(\"include\"))')\" && $program",
	            python);
	unsigned offsets[COUNT_OF(fields)] = {0}, offset;
	char name[64];

	while (fscanf(truth, "%63s %u", name, &offset) == 2)
		for (size_t i = 0; i < COUNT_OF(fields); i++)
			offsets[i] = text_equal(name, fields[i].name) ? offset : offsets[i];
	assert_int_equal(pclose(truth), 0);
	/* From 3.13 on, the first two come from the interpreter's own file. */
	for (size_t i = minor >= 13 ? 2 : 0; i < COUNT_OF(fields); i++)
		if (fields[i].offset != offsets[i])
			fail_msg("%s has %s at %u, not %u", python, fields[i].name, offsets[i],
			         fields[i].offset);
}

TEST(layouts_agree_with_the_headers)
{
	for_each_interpreter(check_layout);
}

static void check_lines(unsigned minor, const char *python)
{
	FILE *truth = run("\"$PYTHON\" " FOLDER "/line_tables.py", python);
	unsigned first_line, size, count, line, total = 0;

	while (fscanf(truth, "%u %u %u", &first_line, &size, &count) == 3) {
		AUTO_FREE uint8_t *table = malloc(size + 1);

		for (unsigned i = 0; i < size; i++)
			assert_int_equal(fscanf(truth, "%hhu", &table[i]), 1);
		for (unsigned i = 0; i < count; i++, total++) {
			assert_int_equal(fscanf(truth, "%u", &line), 1);
			assert_int_equal(
				python_line_at(minor, cursor_over(table, size), first_line, 2 * i),
				line);
		}
	}
	assert_int_equal(pclose(truth), 0);
	assert_true(total > 5000);
}

TEST(lines_agree_with_the_interpreter)
{
	for_each_interpreter(check_lines);
}

static void add_code(struct python_codes *codes, uint64_t key, uint64_t period)
{
	static const uint16_t name[] = {'a', 0xe9, 0x8a08, 0xdc80, 0};
	struct python_code_record record = {.header.time = period << 36,
	                                    .key = key,
	                                    .minor = 11,
	                                    .parts = {{sizeof(name), 2}, {6, 1}}};

	memcpy(mempcpy(record.bytes, name, sizeof(name)), "a/b.py", 6);
	python_codes_add(codes, &record);
}

TEST(equal_code_is_shared_and_old_code_forgotten)
{
	static struct code_names names;
	struct python_codes codes = {0};
	struct code_source *code;

	add_code(&codes, 1, 1);
	add_code(&codes, 2, 2);
	code = python_codes_find(&codes, 1);
	assert_ptr_equal(code, python_codes_find(&codes, 2));
	code->ops->name(code, PYTHON_NO_INSTRUCTION, &names);
	assert_string_equal(names.frames[0].frame.name, "aé計\ufffd\ufffd");
	assert_string_equal(names.frames[0].frame.image, "b.py");
	python_codes_age(&codes, 3LL << 36);
	assert_null(python_codes_find(&codes, 1));
	assert_non_null(python_codes_find(&codes, 2));
	python_codes_age(&codes, 4LL << 36);
	assert_int_equal(codes.bytes, 0);
	python_codes_release(&codes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(layouts_agree_with_the_headers),
		cmocka_unit_test(lines_agree_with_the_interpreter),
		cmocka_unit_test(equal_code_is_shared_and_old_code_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
