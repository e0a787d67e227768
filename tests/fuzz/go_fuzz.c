/* Wraps the input as the tables and code of a Go program, which chance alone would never make. */
#include <stddef.h>

#include "base/cleanup.h"
#include "symbols/architecture.h"
#include "symbols/go_source.h"

#define NAMES                                                                                      \
	"f\0runtime.systemstack\0runtime.asmcgocall\0runtime.morestack\0runtime.clone\0time.now\0" \
	"runtime.sigreturn\0runtime.execute\0gogo"

struct program {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	char build_info[16];
	uint64_t module[48], table[9];
	char names[128];
	uint32_t functions[6];
	uint8_t input[];
};

#define AT(field) offsetof(struct program, field)
#define IN_TABLE(field) (AT(field) - AT(table))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint32_t name_offset(unsigned number)
{
	uint32_t offset = 0;

	while (number--)
		offset = (offset + strlen(&NAMES[offset]) + 1) % sizeof(NAMES);
	return offset;
}

/* The first byte chooses the format, whether the input lists the functions, the first's name
 * and the architecture. */
static void lay_out(struct program *program, uint8_t choice, size_t size)
{
	static const uint64_t magics[] = {0xfffffff0, 0xfffffff1, 0xfffffff1, 0xfffffffa};
	bool is_arm64 = choice & 128;
	uint64_t *offsets = program->table + (choice % 4 == 3 ? 3 : 4);

	*program = (struct program){
		.header = {.e_ident = ELFMAG,
	                   .e_machine = is_arm64 ? EM_AARCH64 : EM_X86_64,
	                   .e_phoff = AT(segment),
	                   .e_phentsize = sizeof(Elf64_Phdr),
	                   .e_phnum = 1},
		.segment = {.p_type = PT_LOAD,
	                    .p_flags = PF_W | PF_X,
	                    .p_filesz = size,
	                    .p_memsz = size},
		.build_info = "\xff Go buildinf:",
		.module = {AT(table), AT(names)},
		.table = {(is_arm64 ? 0x0804ULL : 0x0801ULL) << 48 | magics[choice % 4],
	                  choice & 4 ? 100 : 2},
		.names = NAMES,
		.functions = {AT(input), 24, AT(input) + 256, 88, AT(input) + 1024},
	};
	offsets[0] = IN_TABLE(names);
	offsets[1] = offsets[2] = offsets[3] = IN_TABLE(input);
	offsets[4] = choice & 4 ? IN_TABLE(input) : IN_TABLE(functions);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE struct program *program = malloc(sizeof(*program) + size);
	AUTO(index_writer_release) struct index_writer writer = {0};
	AUTO(go_table_release) struct go_table table = {0};
	AUTO(elf_file_close) struct elf_file file = {0};
	struct table_builder rows = {0};
	struct error err;

	if (!program || !size)
		return 0;
	lay_out(program, data[0], AT(input) + size - 1);
	memcpy(program->input, data + 1, size - 1);
	if (size > 8 && data[0] >= 8)
		memcpy(program->input + 4, &(uint32_t){name_offset(data[0] / 8)}, 4);
	if (elf_file_open(&file, program, AT(input) + size - 1, &err) < 0 ||
	    go_table_read(&file, &table) < 0)
		abort();
	ARRAY_FOREACH(function, table.functions) {
		if (go_function_in(&table, function->start, function->end) != function)
			abort();
		file.architecture->add_go_rows(&table, function, &rows);
	}
	table_builder_finish(&rows, &writer.parts[INDEX_PAGES]);
	go_source_write(&file, &writer);
	return 0;
}
