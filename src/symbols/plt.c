/* Linkers order and shape stubs differently, but each jumps through a slot that has a relocation.
 */
#include "symbols/plt.h"

#include "base/cleanup.h"
#include "base/map.h"
#include "symbols/architecture.h"
#include "symbols/elf_symbols.h"

#define MAX_STUB_BYTES 16

struct namer {
	const struct elf_file *file;
	struct symbol_list *functions;
	struct elf_dynamic_symbols symbols;
	struct map name_by_slot;
};

static const char *name_of_target(const struct namer *namer, const Elf64_Rela *relocation)
{
	const struct architecture *architecture = namer->file->architecture;
	const struct symbol_list *functions = namer->functions;
	uint32_t type = ELF64_R_TYPE(relocation->r_info);
	Elf64_Sym symbol;
	size_t at;

	if (type == architecture->relocations.jump_slot ||
	    type == architecture->relocations.global_data)
		return elf_dynamic_symbol(&namer->symbols, ELF64_R_SYM(relocation->r_info),
		                          &symbol);
	if (type != architecture->relocations.indirect)
		return NULL;
	at = symbol_list_first_after(functions, relocation->r_addend);
	if (at < functions->list.count &&
	    functions->list.items[at].start == (uint64_t)relocation->r_addend)
		return functions->list.items[at].name;
	return NULL;
}

static void read_relocations(struct namer *namer, const char *section)
{
	struct cursor in = elf_file_section(namer->file, section).bytes;
	const uint8_t *bytes;

	while ((bytes = cursor_take(&in, sizeof(Elf64_Rela)))) {
		Elf64_Rela relocation;
		const char *name;

		memcpy(&relocation, bytes, sizeof(relocation));
		name = name_of_target(namer, &relocation);
		if (name && *name &&
		    map_put_pointer(&namer->name_by_slot, relocation.r_offset, (void *)name) < 0)
			namer->functions->failed = true;
	}
}

static void add_stubs(struct namer *namer, const char *section)
{
	struct elf_region region = elf_file_section(namer->file, section);
	struct interner *names = &namer->functions->made_names;
	AUTO(buffer_release) struct buffer name = {0};
	size_t size = cursor_left(&region.bytes);

	for (size_t at = 0; at < size; at += 8) {
		struct symbol stub = {.start = region.address + at,
		                      .size = MIN(size - at, MAX_STUB_BYTES)};
		uint64_t slot = namer->file->architecture->stub_slot(
			cursor_over(region.bytes.at + at, stub.size), stub.start);
		const char *target = slot ? map_get_pointer(&namer->name_by_slot, slot) : NULL;

		if (!target)
			continue;
		buffer_truncate(&name, 0);
		buffer_append(&name, target, strcspn(target, "@"));
		buffer_puts(&name, "@plt");
		stub.name = interner_text(names, interner_add(names, name.data, name.size));
		symbol_list_add(namer->functions, &stub);
	}
}

void plt_add_functions(const struct elf_file *file, struct symbol_list *functions)
{
	static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
	struct namer namer = {file, functions, elf_dynamic_symbols(file), {0}};

	read_relocations(&namer, ".rela.plt");
	read_relocations(&namer, ".rela.dyn");
	for (size_t i = 0; i < COUNT_OF(sections); i++)
		add_stubs(&namer, sections[i]);
	map_release(&namer.name_by_slot);
}
