/* What an index says about an image that holds a CPython interpreter. */
#pragma once

#include "symbols/index.h"

#define PYTHON_OLDEST_MINOR 8
#define PYTHON_NEWEST_MINOR 13
#define PYTHON_MAX_EVAL_PARTS 8

enum python_support {
	PYTHON_SUPPORTED,
	PYTHON_TOO_OLD,
	PYTHON_TOO_NEW,
	PYTHON_PRERELEASE,
	PYTHON_DEBUG_BUILD,
	PYTHON_FREE_THREADED,
	PYTHON_NO_SYMBOLS,
};

struct index_python {
	uint64_t runtime; /* the ELF address of _PyRuntime */
	uint16_t support, minor;
	/* From 3.13 on the image tells these offsets itself; else they are 0. */
	uint16_t main_interpreter, first_thread;
	/* The eval loop, with the parts that the compiler split off, as offsets in the file. */
	struct {
		uint64_t start, size;
	} eval[PYTHON_MAX_EVAL_PARTS];
};

struct elf_file;
struct index_writer;
struct symbol_list;

/* Writes INDEX_PYTHON if the file holds an interpreter. `functions` are settled. */
void python_index_write(const struct elf_file *file, const struct symbol_list *functions,
                        struct index_writer *writer);

/* NULL for any other image. */
static inline const struct index_python *index_python(const struct index *index)
{
	size_t count;
	const struct index_python *python =
		index_part(index, INDEX_PYTHON, sizeof(*python), &count);

	return count ? python : NULL;
}

bool python_is_eval(const struct index_python *python, uint64_t offset);
/* The cause and the cure if `offset` is in an eval loop whose frames we cannot read; else NULL. */
const char *python_why_not_read(const struct index *index, uint64_t offset);
