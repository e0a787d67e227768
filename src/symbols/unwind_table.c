#include "symbols/unwind_table.h"

#include "symbols/cfi_rows.h"

#define FUNCTION_ALIGNMENT 16

struct sources {
	const struct elf_file *file;
	const struct symbol_list *functions;
	struct table_builder table;
};

/* Following rbp through code that keeps no frame would skip callers without a sign. */
static void add_piece(struct sources *sources, uint64_t start, uint64_t end)
{
	struct cursor code = elf_file_at(sources->file, start, end - start);
	union rule rule = {.kind = RULE_NONE};

	if (start == sources->file->header.e_entry && end - start < 256)
		rule.kind = RULE_ENTRY;
	else if (memmem(code.at, cursor_left(&code), "\x48\x89\xe5", 3))
		rule.kind = RULE_FRAME_POINTER;
	table_builder_add(&sources->table, start, rule);
}

static void add_gap(struct sources *sources, uint64_t start, uint64_t end)
{
	const struct symbol_list *functions = sources->functions;
	uint64_t entry = sources->file->header.e_entry;
	size_t next;

	/* Padding is never run, and rows for it would nearly double the table. */
	if (start >= end || (end - start < FUNCTION_ALIGNMENT && end % FUNCTION_ALIGNMENT == 0))
		return;
	for (next = symbol_list_first_after(functions, start); start < end;) {
		uint64_t stop = entry > start ? MIN(entry, end) : end;

		while (next < functions->list.count && functions->list.items[next].start <= start)
			next++;
		if (next < functions->list.count)
			stop = MIN(stop, functions->list.items[next].start);
		add_piece(sources, start, stop);
		start = stop;
	}
}

void unwind_table_write(const struct elf_file *file, const struct cfi *cfi,
                        const struct symbol_list *functions, struct index_writer *writer)
{
	struct sources sources = {file, functions, {.base = writer->header.base}};
	size_t next = 0;

	ARRAY_FOREACH(segment, file->segments) {
		uint64_t done = segment->p_vaddr, end = done + segment->p_memsz;

		if (!elf_segment_is_code(segment))
			continue;
		for (; next < cfi->fdes.count && cfi->fdes.items[next].start < end; next++) {
			const struct fde *fde = &cfi->fdes.items[next];

			add_gap(&sources, done, fde->start);
			cfi_add_rows(cfi, fde, &sources.table);
			done = fde->end;
		}
		add_gap(&sources, done, end);
		table_builder_add(&sources.table, end, (union rule){.kind = RULE_NONE});
	}
	table_builder_finish(&sources.table, &writer->parts[INDEX_PAGES]);
}
