/*
 * Where a function's calls begin and end, read off its code. A probe inside an instruction would
 * corrupt the program, so code counts only if all of it decodes and its branches agree with that.
 */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symbol_list.h"

struct exits {
	uint64_t entry;           /* 0 if no probe can be put there */
	ARRAY(uint64_t) returns;  /* its own, and those of the functions that it jumps to */
	ARRAY(uint64_t) restarts; /* branches back to the entry */
	bool may_leave;           /* it may end elsewhere too */
	bool failed;
};

/* `functions` is settled. Start from zeroed `exits`. */
void exits_find(const struct elf_file *file, const struct symbol_list *functions, uint64_t start,
                struct exits *exits);
void exits_release(struct exits *exits);
