#pragma once

#include "symbols/elf_file.h"
#include "symbols/symbol_list.h"

/*
 * Adds a function "name@plt" for each stub of the procedure linkage tables. `functions` must be
 * settled, since an ifunc's stub is named after its resolver, and must be settled again after.
 */
void plt_add_functions(const struct elf_file *file, struct symbol_list *functions);
