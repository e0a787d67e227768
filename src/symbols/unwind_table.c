#include "symbols/unwind_table.h"

#include "base/cleanup.h"
#include "symbols/cfi_rows.h"
#include "symbols/gap_rows.h"
#include "symbols/go_rows.h"

/* Looking at the first bytes of every function would read all of a large file from disk. */
#define MAX_INSPECTED_FUNCTIONS 20000

/*
 * glibc's __start_context is the return address of a makecontext function, but its CFI claims a
 * caller. It has no dynamic symbol, so it is known by its start: mov %rbx,%rsp.
 */
static bool starts_coroutines(const struct elf_file *file, const struct fde *fde)
{
	enum {
		ENDBR64 = 0xfa1e0ff3,
		MOVE_BX_TO_SP = 0xdc8948
	};
	struct cursor code = elf_file_at(file, fde->start, 8);
	uint64_t bytes = cursor_fixed(&code, 8);

	return (((uint32_t)bytes == ENDBR64 ? bytes >> 32 : bytes) & 0xffffff) == MOVE_BX_TO_SP;
}

static void add_gap(struct gap_reader *gaps, const struct go_table *go, uint64_t start,
                    uint64_t end, struct table_builder *table)
{
	for (const struct go_function *function; (function = go_function_in(go, start, end));
	     start = function->end) {
		gap_reader_add_rows(gaps, start, function->start, table);
		go_add_rows(go, function, table);
	}
	gap_reader_add_rows(gaps, start, end, table);
}

void unwind_table_write(const struct elf_file *file, const struct cfi *cfi,
                        const struct go_table *go, struct symbol_list *functions,
                        struct index_writer *writer)
{
	struct table_builder table = {.base = writer->header.base};
	AUTO(gap_reader_release) struct gap_reader gaps;
	size_t next = 0;

	gap_reader_init(&gaps, file, functions);
	ARRAY_FOREACH(segment, file->segments) {
		uint64_t done = segment->p_vaddr, end = done + segment->p_memsz;

		if (!elf_segment_is_code(segment))
			continue;
		for (; next < cfi->fdes.count && cfi->fdes.items[next].start < end; next++) {
			const struct fde *fde = &cfi->fdes.items[next];

			/* Go's .debug_frame knows nothing of its switches between stacks. */
			if (go_function_in(go, fde->start, fde->end))
				continue;
			if (cfi->fdes.count <= MAX_INSPECTED_FUNCTIONS &&
			    starts_coroutines(file, fde)) {
				add_gap(&gaps, go, done, fde->start - 1, &table);
				table_builder_add(&table, fde->start - 1,
				                  (union rule){.kind = RULE_COROUTINE});
				table_builder_add(&table, fde->start,
				                  (union rule){.kind = RULE_ROOT});
			} else {
				add_gap(&gaps, go, done, fde->start, &table);
				cfi_add_rows(cfi, fde, &table);
			}
			done = fde->end;
		}
		add_gap(&gaps, go, done, end, &table);
		table_builder_add(&table, end, (union rule){.kind = RULE_NONE});
	}
	ARRAY_FOREACH(found, gaps.found)
		symbol_list_add(functions,
		                &(struct symbol){.start = found->start, .limit = found->end});
	symbol_list_settle(functions);
	table_builder_finish(&table, &writer->parts[INDEX_PAGES]);
}
