#include "symbols/python_index.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "symbols/elf_symbols.h"

#define EVAL_LOOP "_PyEval_EvalFrameDefault"
#define EVAL_LOOP_OF_PYTHON_2 "PyEval_EvalFrameEx"
#define RELEASE_CANDIDATE 0xc
#define MIN_JUMPS_TO_COLD_PART 4

static bool has_symbol(const struct elf_file *file, const char *name)
{
	return elf_find_symbol(file, name) != 0;
}

static void add_eval_part(const struct elf_file *file, const struct symbol *function,
                          struct index_python *python)
{
	struct cursor code = elf_file_at(file, function->start, function->size);

	for (size_t i = 0; i < PYTHON_MAX_EVAL_PARTS && cursor_left(&code); i++) {
		if (!python->eval[i].size) {
			python->eval[i].start = code.at - file->bytes;
			python->eval[i].size = cursor_left(&code);
			return;
		}
	}
}

/* Stripped, a cold part has no name. Unlike a function, it is jumped into at many places. */
static void add_unnamed_parts(const struct elf_file *file, const struct symbol_list *functions,
                              const struct symbol *eval, struct index_python *python)
{
	AUTO_FREE uint32_t *jumps = calloc(functions->list.count, sizeof(*jumps));
	struct cursor code = elf_file_at(file, eval->start, eval->size);

	for (size_t at = 1; jumps && at + 5 <= cursor_left(&code); at++) {
		const struct symbol *part;
		int32_t distance;
		uint64_t target;
		size_t found;

		if (code.at[at] != 0xe9 && (code.at[at - 1] != 0x0f || code.at[at] >> 4 != 8))
			continue;
		memcpy(&distance, code.at + at + 1, sizeof(distance));
		target = eval->start + at + 5 + distance;
		found = symbol_list_first_after(functions, target);
		part = &functions->list.items[found];
		if (found < functions->list.count && !part->name && target > part->start &&
		    ++jumps[found] == MIN_JUMPS_TO_COLD_PART)
			add_eval_part(file, part, python);
	}
}

static void find_eval_loop(const struct elf_file *file, const struct symbol_list *functions,
                           const char *name, struct index_python *python)
{
	ARRAY_FOREACH(function, functions->list) {
		if (!function->name || !text_starts_with(function->name, name))
			continue;
		add_eval_part(file, function, python);
		/* Only there do compilers split functions unasked. */
		if (text_equal(function->name, name) && file->header.e_machine == EM_X86_64)
			add_unnamed_parts(file, functions, function, python);
	}
}

/* Only from 3.11 on is there a number. The others are told by the functions that they brought. */
static uint32_t read_version(const struct elf_file *file)
{
	uint64_t address = elf_find_symbol(file, "Py_Version");
	struct cursor number = elf_file_at(file, address, 4);
	uint32_t minor;

	if (address)
		return cursor_fixed(&number, 4);
	minor = has_symbol(file, "PyFrame_GetLasti") ? 0xff
	        : has_symbol(file, "PyIter_Send")    ? 10
	        : has_symbol(file, "PyCMethod_New")  ? 9
	        : has_symbol(file, "PyConfig_Clear") ? 8
	                                             : 0;
	return 3 << 24 | minor << 16 | 0xf0;
}

/* The two structs are large and may change between patch releases. */
static bool read_debug_offsets(const struct elf_file *file, struct index_python *python)
{
	struct {
		char cookie[8];
		uint64_t version, free_threaded;
		uint64_t runtime_size, finalizing, first_interpreter;
		uint64_t interpreter_size, id, next, first_thread;
	} offsets;
	struct cursor bytes = elf_file_at(file, python->runtime, sizeof(offsets));

	if (cursor_left(&bytes) < sizeof(offsets))
		return false;
	memcpy(&offsets, bytes.at, sizeof(offsets));
	python->main_interpreter = offsets.first_interpreter + 8;
	python->first_thread = offsets.first_thread;
	return memcmp(offsets.cookie, "xdebugpy", sizeof(offsets.cookie)) == 0;
}

static enum python_support examine(const struct elf_file *file, struct index_python *python)
{
	uint32_t version = read_version(file);

	python->minor = version >> 16 & 0xff;
	python->runtime = elf_find_symbol(file, "_PyRuntime");
	if (python->minor == 0xff || (!python->runtime && python->minor))
		return PYTHON_NO_SYMBOLS;
	if (version >> 24 != 3 || python->minor > PYTHON_NEWEST_MINOR)
		return PYTHON_TOO_NEW;
	if (python->minor < PYTHON_OLDEST_MINOR)
		return PYTHON_TOO_OLD;
	if ((version >> 4 & 0xf) < RELEASE_CANDIDATE)
		return PYTHON_PRERELEASE;
	if (has_symbol(file, "_Py_MergeZeroLocalRefcount"))
		return PYTHON_FREE_THREADED;
	if (has_symbol(file, "_Py_NegativeRefcount") || has_symbol(file, "_Py_ForgetReference"))
		return PYTHON_DEBUG_BUILD;
	if (python->minor >= 13 && !read_debug_offsets(file, python))
		return PYTHON_NO_SYMBOLS;
	return PYTHON_SUPPORTED;
}

void python_index_write(const struct elf_file *file, const struct symbol_list *functions,
                        struct index_writer *writer)
{
	struct index_python python = {0};

	find_eval_loop(file, functions, EVAL_LOOP, &python);
	if (!python.eval[0].size)
		find_eval_loop(file, functions, EVAL_LOOP_OF_PYTHON_2, &python);
	/* Extension modules have PLT stubs with these names. */
	if (!python.eval[0].size || !has_symbol(file, "Py_GetVersion"))
		return;
	python.support = examine(file, &python);
	buffer_append(&writer->parts[INDEX_PYTHON], &python, sizeof(python));
}

bool python_is_eval(const struct index_python *python, uint64_t offset)
{
	for (size_t i = 0; i < PYTHON_MAX_EVAL_PARTS && python->eval[i].size; i++)
		if (offset - python->eval[i].start < python->eval[i].size)
			return true;
	return false;
}

const char *python_why_not_read(const struct index *index, uint64_t offset)
{
#define BECAUSE "Python functions are not shown, because the interpreter "
	static const char *const reasons[] = {
		[PYTHON_TOO_OLD] = BECAUSE "is older than 3.8: use CPython 3.8 to 3.13",
		[PYTHON_TOO_NEW] = BECAUSE "is newer than 3.13: use CPython 3.8 to 3.13",
		[PYTHON_PRERELEASE] = BECAUSE "is an alpha or a beta: use a release",
		[PYTHON_DEBUG_BUILD] = BECAUSE "is a debug build: use a regular one",
		[PYTHON_FREE_THREADED] = BECAUSE "is a free-threaded build: use one with the GIL",
		[PYTHON_NO_SYMBOLS] = BECAUSE "hides its symbols: link it with -export-dynamic",
	};
	const struct index_python *python = index_python(index);

	if (!python || python->support >= COUNT_OF(reasons) || !python_is_eval(python, offset))
		return NULL;
	return reasons[python->support];
}
