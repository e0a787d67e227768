#pragma once

#include "symbols/elf_file.h"
#include "symbols/index_writer.h"

/* Writes the source map of a Go program that has no DWARF, from its own tables. */
void go_source_write(const struct elf_file *file, struct index_writer *writer);
