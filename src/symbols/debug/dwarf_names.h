/* What functions and source files are called in DWARF. Start from a zeroed one, with `out` set. */
#pragma once

#include <elfutils/libdw.h>

#include "base/map.h"
#include "symbols/debug/source_writer.h"

/* How deep entries may nest before the rest is passed over. */
#define DWARF_MAX_DEPTH 400

/* The maps are keyed by pointers into one `Dwarf`, so release this before that ends. */
struct dwarf_names {
	struct source_writer *out;
	struct map files, functions; /* the result, plus one */
	struct map qualifiers;       /* of functions' entries, in `texts`; and the units done */
	struct interner texts;
	struct buffer text;
};

/* These yield a string or a function of the index, or 0. */
uint32_t dwarf_names_file(struct dwarf_names *names, Dwarf_CU *unit, uint64_t number);
uint32_t dwarf_names_file_in(struct dwarf_names *names, Dwarf_Attribute *attribute);
uint32_t dwarf_names_function(struct dwarf_names *names, Dwarf_Die *code);
void dwarf_names_release(struct dwarf_names *names);

/* 0 for NULL. */
static inline uint64_t dwarf_number_in(Dwarf_Attribute *attribute)
{
	Dwarf_Word number;

	return dwarf_formudata(attribute, &number) == 0 ? number : 0;
}

/* Whether functions, or inlined calls, can be among the children of an entry with this tag. */
bool dwarf_tag_holds_code(int tag);
