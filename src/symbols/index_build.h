#pragma once

#include "symbols/elf_file.h"
#include "symbols/index_writer.h"

/* Gathers the segments, functions and unwind table of a file. */
int index_fill(struct elf_file *file, struct index_writer *writer, struct error *err);

/* Writes the index of the ELF file in `bytes`, which may be changed, to `out`. */
int index_build(void *bytes, size_t size, int out, struct error *err);
