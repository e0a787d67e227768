#pragma once

#include "symbols/cfi.h"
#include "symbols/go_table.h"

/*
 * Writes INDEX_PAGES: rows from the CFI, and for the code between, from what the code shows.
 * `functions` is settled before and after, and gains those that were found on the way.
 */
void unwind_table_write(const struct elf_file *file, const struct cfi *cfi,
                        const struct go_table *go, struct symbol_list *functions,
                        struct index_writer *writer);
