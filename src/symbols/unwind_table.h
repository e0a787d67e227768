#pragma once

#include "symbols/cfi.h"
#include "symbols/symbol_list.h"

/* Writes INDEX_PAGES: rows from the CFI, and for the code between, from what the code shows. */
void unwind_table_write(const struct elf_file *file, const struct cfi *cfi,
                        const struct symbol_list *functions, struct index_writer *writer);
