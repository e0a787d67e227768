/* A code object's names and line table, as the kernel copies them from any process. */
#include "base/cursor.h"
#include "base/text.h"
#include "collect/python/codes.h"

static void require_utf8(const char *text)
{
	uint32_t character;

	for (size_t length; *text; text += length)
		if (!(length = text_decode_utf8(text, &character)))
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct python_code_record record;
	static struct code_names names;
	struct cursor in = cursor_over(bytes, size);
	struct python_codes codes = {0};
	uint32_t instruction = cursor_fixed(&in, 4);
	struct code_source *code;
	size_t left;

	record.minor = 8 + cursor_fixed(&in, 1) % 6;
	record.first_line = cursor_fixed(&in, 4);
	for (int part = 0; part < PYTHON_PART_COUNT; part++) {
		record.parts[part].width = cursor_fixed(&in, 1) % 8;
		record.parts[part].size = cursor_fixed(&in, 1);
	}
	left = MIN(cursor_left(&in), PYTHON_MAX_LINES_BYTES);
	memcpy(record.bytes, in.at, left);
	left -= record.parts[PYTHON_NAME].size = MIN(record.parts[PYTHON_NAME].size, left);
	left -= record.parts[PYTHON_FILE].size = MIN(record.parts[PYTHON_FILE].size, left);
	record.parts[PYTHON_LINES].size = left;
	python_codes_add(&codes, &record);
	code = python_codes_find(&codes, record.key);
	code->ops->name(code, instruction, &names);
	require_utf8(names.frames[0].frame.name);
	require_utf8(names.frames[0].frame.file);
	python_codes_release(&codes);
	return 0;
}
