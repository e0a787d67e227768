#include "symbols/unwind_table.h"

#include "base/cleanup.h"
#include "symbols/cfi_rows.h"
#include "symbols/code_flow.h"
#include "symbols/gap_rows.h"

/* Looking at the first bytes of every function would read all of a large file from disk. */
#define MAX_INSPECTED_FUNCTIONS 20000
#define MAX_MENDED_BYTES (4 * MIB)
#define MAX_CLONE_BYTES 256

static void add_gap(struct gap_reader *gaps, const struct go_table *go, uint64_t start,
                    uint64_t end, struct table_builder *table)
{
	for (const struct go_function *function; (function = go_function_in(go, start, end));
	     start = function->end) {
		gap_reader_add_rows(gaps, start, function->start, table);
		go->file->architecture->add_go_rows(go, function, table);
	}
	gap_reader_add_rows(gaps, start, end, table);
}

/* Where the instructions know better than the CFI. */
struct mending {
	struct code_flow flow;
	uint64_t clone_end;
};

static union rule mend(void *context, uint64_t address, union rule rule)
{
	struct mending *mending = context;
	const struct code_flow *flow = &mending->flow;
	const struct flow_step *step = code_flow_step(flow, address);
	union rule read = step ? flow->architecture->rule_of_state(&step->before) : rule;
	struct cursor code = flow->code.bytes;

	if (rule.kind != RULE_CFA)
		return rule;
	rule = read.kind == RULE_CFA ? read : rule;
	(void)cursor_take(&code, address - flow->code.address);
	if (address < mending->clone_end)
		rule.kind = RULE_CLONE;
	else
		mending->clone_end = address + flow->architecture->clone_length(code);
	return rule;
}

static bool starts_threads(const struct architecture *architecture, struct cursor code)
{
	for (; cursor_left(&code); (void)cursor_take(&code, architecture->instruction_unit))
		if (architecture->clone_length(code))
			return true;
	return false;
}

/*
 * On arm64, LLVM before 15 writes CFI that holds only at calls: it would skip a caller in each
 * epilogue. And glibc's CFI for clone holds only for the parent.
 */
static void add_function(struct gap_reader *gaps, const struct cfi *cfi, const struct fde *fde,
                         struct table_builder *table)
{
	const struct architecture *architecture = gaps->file->architecture;
	struct cfi_rows rows = {.architecture = architecture, .table = table};
	struct elf_region code = {.address = fde->start};
	struct mending mending = {0};

	if (architecture->has_link_register && fde->end - fde->start <= MAX_MENDED_BYTES)
		code.bytes = elf_file_at(gaps->file, fde->start, fde->end - fde->start);
	if (cursor_left(&code.bytes) &&
	    (cfi_lacks_epilogues(cfi, fde, architecture) ||
	     (cfi->fdes.count <= MAX_INSPECTED_FUNCTIONS &&
	      cursor_left(&code.bytes) <= MAX_CLONE_BYTES &&
	      starts_threads(architecture, code.bytes))) &&
	    code_flow_init(&mending.flow, architecture, code, &gaps->budget) == 0) {
		mending.flow.is_one_function = true;
		code_flow_mark_start(&mending.flow, fde->start);
		code_flow_run(&mending.flow, fde->end);
		rows.mend = mend;
		rows.context = &mending;
	}
	cfi_add_rows(cfi, fde, &rows);
	code_flow_release(&mending.flow);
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
			    file->architecture->starts_coroutines(
				    elf_file_at(file, fde->start, 12))) {
				/* It is returned to without a call, and its CFI may claim a caller.
				 */
				add_gap(&gaps, go, done, fde->start - 1, &table);
				table_builder_add(&table, fde->start - 1,
				                  (union rule){.kind = RULE_COROUTINE});
				table_builder_add(&table, fde->start,
				                  (union rule){.kind = RULE_ROOT});
			} else {
				add_gap(&gaps, go, done, fde->start, &table);
				add_function(&gaps, cfi, fde, &table);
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
