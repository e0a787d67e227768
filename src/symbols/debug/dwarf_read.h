#pragma once

#include "symbols/elf_file.h"
#include "symbols/index_writer.h"

/*
 * Writes the source map of `file`, from its own DWARF or that of `file->separate`. `shared` is what
 * that links to, or NULL. Malformed units are passed over.
 */
void dwarf_read(const struct elf_file *file, const struct elf_file *shared,
                struct index_writer *writer);
