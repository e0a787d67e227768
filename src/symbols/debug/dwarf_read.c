/* Every unit is walked, so no table of addresses (.debug_aranges) is needed. */
#include "symbols/debug/dwarf_read.h"

#include <dwarf.h>

#include "base/cleanup.h"
#include "symbols/debug/dwarf_lines.h"

/* libdw keeps all that it has parsed, so it is started afresh after this much of .debug_info. */
#define BYTES_PER_ROUND (16 * MIB)

DEFINE_CLEANUP(Dwarf *, dwarf_end)

struct reader {
	struct source_writer out;
	struct dwarf_names names;
	struct map starts; /* of the functions so far */
	Elf *elf, *shared;
	struct cursor lines;
};

static uint32_t add_scope(struct reader *reader, Dwarf_Die *entry, uint32_t parent, uint64_t start)
{
	struct source_scope scope = {.parent = parent};
	Dwarf_Attribute attribute;

	if (parent) {
		scope.call_file = dwarf_names_file_in(
			&reader->names, dwarf_attr(entry, DW_AT_call_file, &attribute));
		scope.call_line = dwarf_number_in(dwarf_attr(entry, DW_AT_call_line, &attribute));
	} else if (map_get(&reader->starts, start)) {
		/* The linker merged it with an earlier copy, whose code is the one that runs. */
		return 0;
	} else {
		reader->out.failed |= map_put(&reader->starts, start, 1) < 0;
	}
	scope.function = dwarf_names_function(&reader->names, entry);
	return source_writer_scope(&reader->out, &scope);
}

/* Returns the new scope, or 0 if the entry has no code. */
static uint32_t add_code(struct reader *reader, Dwarf_Die *entry, uint32_t parent)
{
	Dwarf_Addr base, start, end;
	uint32_t scope = 0;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
		if (!source_writer_is_code(&reader->out, start, end))
			continue;
		if (!scope && !(scope = add_scope(reader, entry, parent, start)))
			break;
		source_writer_range(&reader->out, start, end, scope);
	}
	return scope;
}

static void read_children(struct reader *reader, Dwarf_Die *parent, uint32_t scope, int depth)
{
	Dwarf_Die entry;

	if (depth > DWARF_MAX_DEPTH || dwarf_child(parent, &entry) != 0)
		return;
	do {
		int tag = dwarf_tag(&entry);
		uint32_t inner = scope;

		if (tag == DW_TAG_subprogram && dwarf_hasattr(&entry, DW_AT_declaration))
			continue;
		if (tag == DW_TAG_subprogram)
			inner = add_code(reader, &entry, 0);
		else if (tag == DW_TAG_inlined_subroutine && scope)
			inner = add_code(reader, &entry, scope);
		if (dwarf_tag_holds_code(tag))
			read_children(reader, &entry, inner, depth + 1);
	} while (dwarf_siblingof(&entry, &entry) == 0);
}

/* Returns whether units are left, from the new `*offset` on. */
static bool read_round(struct reader *reader, Dwarf_Off *offset)
{
	AUTO(dwarf_endp)
	Dwarf *shared = reader->shared ? dwarf_begin_elf(reader->shared, DWARF_C_READ, NULL) : NULL;
	AUTO(dwarf_endp) Dwarf *dwarf = dwarf_begin_elf(reader->elf, DWARF_C_READ, NULL);
	Dwarf_Off limit = *offset + BYTES_PER_ROUND, next;
	size_t header_size;

	if (!dwarf || (reader->shared && !shared))
		return false;
	if (shared)
		dwarf_setalt(dwarf, shared);
	while (*offset < limit &&
	       dwarf_nextcu(dwarf, *offset, &next, &header_size, NULL, NULL, NULL) == 0) {
		Dwarf_Die unit;

		if (dwarf_offdie(dwarf, *offset + header_size, &unit) &&
		    (dwarf_tag(&unit) == DW_TAG_compile_unit ||
		     dwarf_tag(&unit) == DW_TAG_skeleton_unit)) {
			read_children(reader, &unit, 0, 0);
			dwarf_lines_read(&reader->names, &unit, reader->lines);
		}
		*offset = next;
	}
	dwarf_names_release(&reader->names);
	return *offset >= limit;
}

/* Sections are asked, since a segment may start at address 0 and hold more than code. */
static void find_code(struct reader *reader)
{
	uint64_t base = reader->out.index->header.base, start = UINT64_MAX, end = 0;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(reader->elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR)) {
			start = MIN(start, header.sh_addr);
			end = MAX(end, header.sh_addr + header.sh_size);
		}
	}
	reader->out.code_start = MAX(start, base);
	reader->out.code_end = MIN(end, base + UINT32_MAX);
}

void dwarf_read(const struct elf_file *file, const struct elf_file *shared,
                struct index_writer *writer)
{
	const struct elf_file *described = file->separate ?: file;
	struct reader reader = {
		.out.index = writer,
		.names.out = &reader.out,
		.elf = described->elf,
		.shared = shared ? shared->elf : NULL,
		.lines = elf_file_section(described, ".debug_line").bytes,
	};
	Dwarf_Off offset = 0;

	find_code(&reader);
	while (read_round(&reader, &offset))
		;
	map_release(&reader.starts);
	source_writer_finish(&reader.out);
	source_writer_release(&reader.out);
	writer->header.flags |= INDEX_HAS_SOURCE_MAP;
}
