/* Rows for the code that lies between the entries of a file's CFI. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symbol_list.h"
#include "symbols/table_builder.h"

struct code_range {
	uint64_t start, end;
};

struct gap_reader {
	const struct elf_file *file;
	const struct symbol_list *functions;
	ARRAY(struct code_range) code;  /* some linkers put data in the executable segment too */
	ARRAY(uint64_t) hooks;          /* functions that the loader calls */
	ARRAY(struct code_range) found; /* where functions start, and how far they can reach */
	uint64_t budget;
};

void gap_reader_init(struct gap_reader *reader, const struct elf_file *file,
                     const struct symbol_list *functions);
void gap_reader_add_rows(struct gap_reader *reader, uint64_t start, uint64_t end,
                         struct table_builder *table);
void gap_reader_release(struct gap_reader *reader);
