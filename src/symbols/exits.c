#include "symbols/exits.h"

#include "base/cleanup.h"
#include "symbols/instruction.h"

#define MAX_PARTS 16
#define MAX_PASSED 4
#define MAX_FUNCTION_BYTES (16 * MIB)

struct search {
	const struct elf_file *file;
	const struct symbol_list *functions;
	struct exits *exits;
	const struct symbol *parts[MAX_PARTS]; /* the function, and what it jumps into */
	size_t part_count;
};

static const struct symbol *function_at(const struct symbol_list *functions, uint64_t address)
{
	size_t at = symbol_list_first_after(functions, address);

	return at < functions->list.count && functions->list.items[at].start <= address
	               ? &functions->list.items[at]
	               : NULL;
}

static struct instruction decode_in(const struct elf_file *file, const struct symbol *part,
                                    uint64_t offset)
{
	return instruction_decode(elf_file_at(file, part->start + offset, part->size - offset));
}

static bool is_all_code(const struct elf_file *file, const struct symbol *part)
{
	enum {
		STARTS = 1,
		IS_TARGET = 2
	};
	AUTO_FREE uint8_t *marks = part->size <= MAX_FUNCTION_BYTES ? calloc(part->size, 1) : NULL;

	for (uint64_t at = 0; marks && at < part->size;) {
		struct instruction instruction = decode_in(file, part, at);

		if (instruction.kind == INSTRUCTION_INVALID)
			return false;
		marks[at] |= STARTS;
		if (instruction.kind == INSTRUCTION_BRANCH &&
		    at + instruction.distance < part->size)
			marks[at + instruction.distance] |= IS_TARGET;
		at += instruction.length;
	}
	return marks && !memchr(marks, IS_TARGET, part->size);
}

static void add_part(struct search *search, uint64_t address)
{
	const struct symbol *part = function_at(search->functions, address);

	for (size_t i = 0; i < search->part_count; i++)
		if (search->parts[i] == part)
			return;
	if (part && search->part_count < MAX_PARTS)
		search->parts[search->part_count++] = part;
	else
		search->exits->may_leave = true;
}

static void search_part(struct search *search, const struct symbol *part)
{
	struct exits *exits = search->exits;

	for (uint64_t at = 0; at < part->size;) {
		struct instruction instruction = decode_in(search->file, part, at);
		uint64_t address = part->start + at, target = address + instruction.distance;

		at += instruction.length;
		if (instruction.kind == INSTRUCTION_RETURN && instruction.can_probe)
			exits->failed |= ARRAY_PUSH(exits->returns, address) < 0;
		else if (instruction.kind == INSTRUCTION_RETURN ||
		         instruction.kind == INSTRUCTION_INDIRECT_JUMP)
			exits->may_leave = true;
		else if (instruction.kind != INSTRUCTION_BRANCH)
			continue;
		else if (target < search->parts[0]->start || target > exits->entry)
			add_part(search, target);
		else if (instruction.can_probe)
			exits->failed |= ARRAY_PUSH(exits->restarts, address) < 0;
	}
}

/* A marker is passed since what follows, mostly a push, costs one trap and not two. */
static uint64_t find_entry(const struct elf_file *file, const struct symbol *function)
{
	uint64_t at = 0;

	for (int i = 0; i <= MAX_PASSED && at < function->size; i++) {
		struct instruction instruction = decode_in(file, function, at);

		if (instruction.kind == INSTRUCTION_INVALID)
			break;
		if (instruction.can_probe && instruction.kind != INSTRUCTION_MARKER)
			return function->start + at;
		if (!instruction.can_pass)
			break;
		at += instruction.length;
	}
	return 0;
}

void exits_find(const struct elf_file *file, const struct symbol_list *functions, uint64_t start,
                struct exits *exits)
{
	struct search search = {file, functions, exits, {function_at(functions, start)}, 1};

	if (!search.parts[0] || search.parts[0]->start != start)
		return;
	exits->entry = find_entry(file, search.parts[0]);
	for (size_t i = 0; exits->entry && i < search.part_count; i++) {
		if (is_all_code(file, search.parts[i]))
			search_part(&search, search.parts[i]);
		else
			exits->may_leave = true;
	}
}

void exits_release(struct exits *exits)
{
	ARRAY_FREE(exits->returns);
	ARRAY_FREE(exits->restarts);
}
