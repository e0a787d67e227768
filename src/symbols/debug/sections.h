/* The sections of an ELF file that hold debug information, or say where it is. */
#pragma once

#include "symbols/cfi.h"
#include "symbols/symbol_list.h"

/* Finds ".debug_x" under the older name ".zdebug_x" too. NULL if it is absent or has no bytes. */
Elf_Scn *debug_section_find(const struct elf_file *file, const char *name);

/* Makes a section that is compressed in any way a plain one, for libdw and elf_file_section(). */
void debug_section_unpack(struct elf_file *file, const char *name);

/* Unpacks what names and lines need, and hides the rest, which libdw would unpack for nothing. */
void debug_sections_prepare(struct elf_file *file);

/* Adds the functions of its separate debug file, and of MiniDebugInfo (.gnu_debugdata). */
void debug_add_symbols(const struct elf_file *file, struct symbol_list *functions);

/* The file into which dwz moved what several have in common. */
struct shared_link {
	const char *path; /* NULL when there is none */
	char id[BUILD_ID_HEX_SIZE];
};

struct shared_link debug_shared_link(const struct elf_file *file);

/* Writes INDEX_LINKS, and the flags that say what a debug file could add. */
void debug_links_write(const struct elf_file *file, const struct cfi *cfi,
                       struct index_writer *writer);
