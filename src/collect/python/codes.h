/*
 * The code objects that the kernel has sent, each a source of names. An address in one is an offset
 * in its bytecode. Equal ones are stored once, so many workers cost little more than one.
 */
#pragma once

#include "base/map.h"
#include "bpf/python_abi.h"
#include "collect/code.h"

/* The address for a frame whose line is not needed. */
#define PYTHON_NO_INSTRUCTION UINT64_MAX

struct python_codes {
	struct map current, previous; /* by key, for two periods; each holds a reference */
	struct map by_content;
	uint64_t period;
	size_t bytes;
};

void python_codes_add(struct python_codes *codes, const struct python_code_record *record);
/* Borrowed; NULL if it is not known. */
struct code_source *python_codes_find(const struct python_codes *codes, uint64_t key);
/* Whether it is the interpreter's own glue, which its tracebacks leave out too. */
bool python_code_is_hidden(const struct code_source *source);
/* Forgets those that the kernel would have sent again by now. */
void python_codes_age(struct python_codes *codes, int64_t now);
/* No trace may hold any of them by now. */
void python_codes_release(struct python_codes *codes);
