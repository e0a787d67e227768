/*
 * Runs a line program (DWARF 5, section 6.2). libdw can too, but it sorts all of a unit's rows into
 * one list, in which those of discarded functions, left at address 0, mix with those of real code.
 */
#include "symbols/debug/dwarf_lines.h"

#include <dwarf.h>

struct program {
	struct cursor code;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts; /* of the standard opcodes, from 1 */
};

struct machine {
	struct dwarf_names *names;
	Dwarf_CU *unit;
	uint64_t address, start, file_number;
	uint32_t line, file;
	bool has_rows, knows_file;
};

static bool read_header(struct cursor in, struct program *program)
{
	uint64_t length = cursor_fixed(&in, 4), version;
	bool is_wide = length == UINT32_MAX;
	struct cursor header;

	in = cursor_slice(&in, is_wide ? cursor_fixed(&in, 8) : length);
	version = cursor_fixed(&in, 2);
	(void)cursor_take(&in, version >= 5 ? 2 : 0);
	header = cursor_slice(&in, cursor_fixed(&in, is_wide ? 8 : 4));
	program->code = in;
	program->instruction_size = cursor_fixed(&header, 1);
	(void)cursor_take(&header, version >= 4 ? 2 : 1);
	program->line_base = (int8_t)cursor_fixed(&header, 1);
	program->line_range = cursor_fixed(&header, 1);
	program->opcode_base = cursor_fixed(&header, 1);
	program->operand_counts = cursor_take(&header, program->opcode_base - 1ULL);
	return !in.failed && !header.failed && version >= 2 && version <= 5 && program->line_range;
}

static void add_row(struct machine *machine)
{
	if (!machine->has_rows)
		machine->start = machine->address;
	if (!machine->knows_file)
		machine->file =
			dwarf_names_file(machine->names, machine->unit, machine->file_number);
	machine->has_rows = machine->knows_file = true;
	source_writer_line(machine->names->out, machine->address, machine->file, machine->line);
}

static void start_sequence(struct machine *machine)
{
	*machine = (struct machine){machine->names, machine->unit, .file_number = 1, .line = 1};
}

static void run_extended(struct machine *machine, struct cursor in)
{
	uint64_t opcode = cursor_fixed(&in, 1);

	if (opcode == DW_LNE_set_address) {
		machine->address = cursor_fixed(&in, cursor_left(&in) >= 8 ? 8 : 4);
	} else if (opcode == DW_LNE_end_sequence) {
		source_writer_end_lines(machine->names->out, machine->start, machine->address);
		start_sequence(machine);
	}
}

static void run_standard(struct machine *machine, struct program *program, uint8_t opcode)
{
	struct cursor *in = &program->code;

	switch (opcode) {
	case DW_LNS_copy:
		add_row(machine);
		break;
	case DW_LNS_advance_pc:
		machine->address += cursor_varint(in) * program->instruction_size;
		break;
	case DW_LNS_advance_line:
		machine->line += (uint32_t)cursor_sleb128(in);
		break;
	case DW_LNS_set_file:
		machine->file_number = cursor_varint(in);
		machine->knows_file = false;
		break;
	case DW_LNS_const_add_pc:
		machine->address += (255ULL - program->opcode_base) / program->line_range *
		                    program->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		machine->address += cursor_fixed(in, 2);
		break;
	default:
		for (int i = 0; i < program->operand_counts[opcode - 1]; i++)
			(void)cursor_varint(in);
	}
}

void dwarf_lines_read(struct dwarf_names *names, Dwarf_Die *unit, struct cursor section)
{
	struct machine machine = {.names = names, .unit = unit->cu};
	Dwarf_Attribute offset;
	struct program program;

	if (!dwarf_attr(unit, DW_AT_stmt_list, &offset))
		return;
	(void)cursor_take(&section, dwarf_number_in(&offset));
	if (!read_header(section, &program))
		return;
	start_sequence(&machine);
	while (cursor_left(&program.code)) {
		uint8_t opcode = cursor_fixed(&program.code, 1);
		uint8_t special = opcode - program.opcode_base;

		if (opcode >= program.opcode_base) {
			machine.address +=
				(uint64_t)(special / program.line_range) * program.instruction_size;
			machine.line += program.line_base + special % program.line_range;
			add_row(&machine);
		} else if (opcode) {
			run_standard(&machine, &program, opcode);
		} else {
			run_extended(&machine,
			             cursor_slice(&program.code, cursor_varint(&program.code)));
		}
	}
	/* Drops a sequence that was cut short. */
	source_writer_end_lines(names->out, 0, 0);
}
