#include "symbols/gap_rows.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "symbols/arm64/arm64.h"
#include "symbols/code_flow.h"

#define FUNCTION_ALIGNMENT 16
/* A few seconds' worth. Code beyond it is left to frame pointers. */
#define MAX_DECODED_INSTRUCTIONS 12000000
#define MAX_GAP_BYTES (64 * MIB)
#define SMALL_FILE_BYTES (8 * MIB)
#define MAX_HOOKS 16

static void add_hook_array(struct gap_reader *reader, int64_t array_tag, int64_t size_tag)
{
	uint64_t size = elf_file_dynamic(reader->file, size_tag);
	struct cursor in = elf_file_at(reader->file, elf_file_dynamic(reader->file, array_tag),
	                               MIN(size, 8ULL * MAX_HOOKS));

	while (cursor_left(&in))
		(void)ARRAY_PUSH(reader->hooks, cursor_fixed(&in, 8));
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct code_range *)a)->start,
	               ((const struct code_range *)b)->start);
}

void gap_reader_init(struct gap_reader *reader, const struct elf_file *file,
                     const struct symbol_list *functions)
{
	*reader = (struct gap_reader){file, functions, .budget = MAX_DECODED_INSTRUCTIONS};
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    (header.sh_flags & SHF_ALLOC))
			(void)ARRAY_PUSH(reader->code,
			                 (struct code_range){header.sh_addr,
			                                     header.sh_addr + header.sh_size});
	}
	if (!reader->code.count)
		(void)ARRAY_PUSH(reader->code, (struct code_range){0, UINT64_MAX});
	ARRAY_SORT(reader->code, by_start);
	(void)ARRAY_PUSH(reader->hooks, elf_file_dynamic(file, DT_INIT));
	(void)ARRAY_PUSH(reader->hooks, elf_file_dynamic(file, DT_FINI));
	add_hook_array(reader, DT_INIT_ARRAY, DT_INIT_ARRAYSZ);
	add_hook_array(reader, DT_FINI_ARRAY, DT_FINI_ARRAYSZ);
}

/* Linkers write no CFI for arm64's PLT, and a stub is too short to be guessed. */
static void mark_arm64_stubs(struct code_flow *flow)
{
	const uint32_t push_x16_and_x30 = 0xa9bf7bf0;
	struct cursor code = flow->code.bytes;

	for (uint64_t address = flow->code.address; cursor_left(&code);) {
		bool is_stub = arm64_word(code, 0) == push_x16_and_x30 ||
		               flow->architecture->stub_slot(code, address);
		uint64_t length = is_stub ? 8 : 4;

		if (is_stub)
			code_flow_mark_start(flow, address);
		(void)cursor_take(&code, length);
		address += length;
	}
}

static void mark_starts(const struct gap_reader *reader, struct code_flow *flow,
                        struct code_range range)
{
	enum {
		PLT_JUMP_BYTES = 6,
		PUSH_OPCODE = 0x68
	};
	const struct symbol_list *functions = reader->functions;

	ARRAY_FOREACH(hook, reader->hooks)
		if (*hook)
			code_flow_mark_start(flow, *hook);
	if (flow->architecture->has_link_register)
		mark_arm64_stubs(flow);
	for (size_t i = symbol_list_first_after(functions, range.start);
	     i < functions->list.count && functions->list.items[i].start < range.end; i++) {
		const struct symbol *function = &functions->list.items[i];
		struct cursor lazy_half;

		/* A cold part is jumped to with its function's frame in place. */
		if (!function->name || function->is_label || strstr(function->name, ".cold"))
			continue;
		code_flow_mark_start(flow, function->start);
		if (flow->architecture->has_link_register ||
		    !text_ends_with(function->name, "@plt"))
			continue;
		lazy_half = elf_file_at(reader->file, function->start + PLT_JUMP_BYTES, 1);
		if (cursor_fixed(&lazy_half, 1) == PUSH_OPCODE)
			code_flow_mark_start(flow, function->start + PLT_JUMP_BYTES);
	}
}

/*
 * For what could not be followed. Taking the frame pointer in code that keeps no frame would skip
 * callers without a sign, so the function must be seen to set one up. V8's builtins all run in a
 * frame of V8's.
 */
static union rule fallback_rule(const struct gap_reader *reader, uint64_t address, uint64_t *end)
{
	const struct symbol_list *functions = reader->functions;
	size_t at = symbol_list_first_after(functions, address);
	const struct symbol *function =
		at < functions->list.count ? &functions->list.items[at] : NULL;
	bool is_inside = function && function->start <= address;
	struct cursor code;

	if (function)
		*end = MIN(*end, is_inside ? function->start + function->size : function->start);
	code = elf_file_at(reader->file, address, *end - address);
	if ((is_inside && function->name && text_starts_with(function->name, "Builtins_")) ||
	    reader->file->architecture->sets_frame_pointer(code))
		return (union rule){.kind = RULE_FRAME_POINTER};
	return (union rule){.kind = RULE_NONE};
}

static bool is_sigreturn(const struct code_flow *flow, uint64_t address)
{
	uint64_t offset = address - flow->code.address, size = flow->architecture->sigreturn_size;
	const char *bytes = flow->architecture->sigreturn;

	return offset + size <= cursor_left(&flow->code.bytes) &&
	       flow->code.bytes.at[offset] == (uint8_t)*bytes &&
	       memcmp(flow->code.bytes.at + offset, bytes, size) == 0;
}

static void add_range(struct gap_reader *reader, struct code_range range,
                      struct table_builder *table)
{
	const struct architecture *architecture = reader->file->architecture;
	struct elf_region code = {
		elf_file_at(reader->file, range.start, MIN(range.end - range.start, MAX_GAP_BYTES)),
		range.start};
	AUTO(code_flow_release) struct code_flow flow;

	table->failed |= code_flow_init(&flow, architecture, code, &reader->budget) < 0;
	if (table->failed)
		return;
	range.end = range.start + cursor_left(&code.bytes);
	mark_starts(reader, &flow, range);
	code_flow_run(&flow, reader->file->header.e_entry);
	for (uint64_t address = range.start, clone_end = 0; address < range.end;) {
		uint64_t piece_end = range.end;
		union rule fallback = fallback_rule(reader, address, &piece_end);

		do {
			const struct flow_step *step = code_flow_step(&flow, address);
			union rule rule =
				step ? architecture->rule_of_state(&step->before) : fallback;

			/* A handler returns to it, so its rule is looked up one byte early. */
			if (is_sigreturn(&flow, address)) {
				table_builder_add(table, address - 1,
				                  (union rule){.kind = RULE_SIGNAL});
				table_builder_add(table, address,
				                  (union rule){.kind = RULE_SIGNAL});
				address += architecture->sigreturn_size;
				continue;
			}
			if (address < clone_end && rule.kind == RULE_CFA)
				rule.kind = RULE_CLONE;
			else if (step && step->length <= 4)
				clone_end = address + architecture->clone_length(elf_file_at(
							      reader->file, address, UINT64_MAX));
			if (flow.is_start[address - range.start])
				(void)ARRAY_PUSH(reader->found,
				                 (struct code_range){address, range.end});
			table_builder_add(table, address, rule);
			address += step ? step->length : 1;
		} while (address < piece_end);
	}
	table_builder_add(table, range.end, (union rule){.kind = RULE_NONE});
}

/* The bytes are looked at only in a small file, such as libc, whose CFI leaves out part of clone.
 */
static bool is_padding(const struct gap_reader *reader, uint64_t start, uint64_t end)
{
	size_t at;

	if (end - start >= FUNCTION_ALIGNMENT || end % FUNCTION_ALIGNMENT)
		return false;
	at = symbol_list_first_after(reader->functions, start);
	if (at < reader->functions->list.count && reader->functions->list.items[at].start < end)
		return false;
	return reader->file->size > SMALL_FILE_BYTES ||
	       !reader->file->architecture->clone_length(
		       elf_file_at(reader->file, start, UINT64_MAX));
}

void gap_reader_add_rows(struct gap_reader *reader, uint64_t start, uint64_t end,
                         struct table_builder *table)
{
	/* Padding is never run, and rows for it would nearly double the table. */
	if (start >= end || is_padding(reader, start, end))
		return;
	table_builder_add(table, start, (union rule){.kind = RULE_NONE});
	ARRAY_FOREACH(code, reader->code) {
		struct code_range range = {MAX(start, code->start), MIN(end, code->end)};

		if (range.start < range.end)
			add_range(reader, range, table);
	}
}

void gap_reader_release(struct gap_reader *reader)
{
	ARRAY_FREE(reader->code);
	ARRAY_FREE(reader->hooks);
	ARRAY_FREE(reader->found);
}
