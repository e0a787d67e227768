#include "symbols/go_table.h"

#include "base/text.h"
#include "symbols/architecture.h"

#define BUILD_INFO_MAGIC "\xff Go buildinf:"
#define MAX_DATA_SEGMENTS 8
#define INLINING_TABLE 2 /* among a function's tables of values */
#define INLINE_TREE 3    /* among its data */

/* Words of the runtime's "moduledata", which starts with the table's address. */
enum {
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_FUNCTION_DATA_1_18 = 38,
	MODULE_FUNCTION_DATA_1_20 = 40,
};

struct header {
	uint64_t function_count;
	struct cursor functions;
	uint64_t functions_address;
	uint64_t text, function_data; /* what offsets count from, since Go 1.18 */
};

static struct cursor from_offset(struct cursor bytes, uint64_t offset)
{
	(void)cursor_take(&bytes, offset);
	return bytes;
}

static uint64_t word_at(struct cursor bytes, uint64_t number)
{
	bytes = from_offset(bytes, 8 * number);
	return cursor_fixed(&bytes, 8);
}

const char *go_string(struct cursor strings, uint64_t offset)
{
	strings = from_offset(strings, offset);
	return cursor_string(&strings);
}

struct cursor go_bytes_at(const struct go_table *table, uint64_t address)
{
	ARRAY_FOREACH(data, table->data)
		if (address - data->address < data->size)
			return from_offset(cursor_over(data->bytes, data->size),
			                   address - data->address);
	return elf_file_at(table->file, address, UINT64_MAX);
}

static struct cursor data_of(const struct elf_file *file, const GElf_Phdr *segment)
{
	bool is_data = segment->p_type == PT_LOAD && (segment->p_flags & PF_W);

	return elf_file_at(file, segment->p_vaddr, is_data ? segment->p_filesz : 0);
}

/* Section names are no help: an external linker merges the table's section into another. */
static bool is_go(const struct elf_file *file)
{
	ARRAY_FOREACH(segment, file->segments) {
		struct cursor data = data_of(file, segment);

		if (memmem(data.at, cursor_left(&data), BUILD_INFO_MAGIC, strlen(BUILD_INFO_MAGIC)))
			return true;
	}
	return false;
}

/* Some linkers leave a position-independent file's pointers to the relocations alone. */
static void relocate(struct go_table *table)
{
	const struct elf_file *file = table->file;
	struct cursor entries = elf_file_at(file, elf_file_dynamic(file, DT_RELA),
	                                    elf_file_dynamic(file, DT_RELASZ));

	while (cursor_left(&entries) >= sizeof(Elf64_Rela)) {
		uint64_t address = cursor_fixed(&entries, 8), type = cursor_fixed(&entries, 8);
		uint64_t value = cursor_fixed(&entries, 8);

		ARRAY_FOREACH(data, table->data)
			if (type == file->architecture->relocations.relative &&
			    address - data->address <= data->size - 8)
				memcpy(data->bytes + (address - data->address), &value, 8);
	}
}

static int load_data(struct go_table *table)
{
	ARRAY_FOREACH(segment, table->file->segments) {
		struct cursor bytes = data_of(table->file, segment);
		struct go_data data = {NULL, segment->p_vaddr, cursor_left(&bytes)};

		if (data.size < 8 || table->data.count == MAX_DATA_SEGMENTS)
			continue;
		data.bytes = malloc(data.size);
		if (!data.bytes || ARRAY_PUSH(table->data, data) < 0) {
			free(data.bytes);
			return -ENOMEM;
		}
		memcpy(data.bytes, bytes.at, data.size);
	}
	relocate(table);
	return 0;
}

/* The magic number, two zeroes, the size of the shortest instruction and that of a pointer. */
static bool format_of(uint64_t first_word, uint64_t quantum, enum go_format *ret)
{
	static const uint32_t magics[] = {
		[GO_1_16] = 0xfffffffa, [GO_1_18] = 0xfffffff0, [GO_1_20] = 0xfffffff1};

	for (size_t i = 0; i < COUNT_OF(magics); i++) {
		*ret = i;
		if (first_word == (8ULL << 56 | quantum << 48 | magics[i]))
			return true;
	}
	return false;
}

/* Whether `module` is the moduledata: it points at a header, and at that header's names. */
static bool read_header(struct go_table *table, struct cursor module, struct header *header)
{
	uint64_t address = word_at(module, 0), first;
	struct cursor bytes;

	if (word_at(module, MODULE_NAMES) - address - 1 >= 4096)
		return false;
	bytes = go_bytes_at(table, address);
	if (!format_of(word_at(bytes, 0), table->file->architecture->instruction_unit,
	               &table->format))
		return false;
	first = table->format == GO_1_16 ? 3 : 4;
	if (word_at(module, MODULE_NAMES) != address + word_at(bytes, first))
		return false;
	table->names = from_offset(bytes, word_at(bytes, first));
	table->file_numbers = from_offset(bytes, word_at(bytes, first + 1));
	table->file_names = from_offset(bytes, word_at(bytes, first + 2));
	table->values = from_offset(bytes, word_at(bytes, first + 3));
	*header = (struct header){
		.function_count = word_at(bytes, 1),
		.functions = from_offset(bytes, word_at(bytes, first + 4)),
		.functions_address = address + word_at(bytes, first + 4),
		.text = table->format == GO_1_16 ? 0 : word_at(module, MODULE_TEXT),
		.function_data =
			word_at(module, table->format == GO_1_18 ? MODULE_FUNCTION_DATA_1_18
	                                                         : MODULE_FUNCTION_DATA_1_20),
	};
	return true;
}

/* Going by the pointer passes over the tables of other programs that this one embeds. */
static bool find_header(struct go_table *table, struct header *header)
{
	ARRAY_FOREACH(data, table->data) {
		struct cursor bytes =
			from_offset(cursor_over(data->bytes, data->size), -data->address % 8);

		for (; !bytes.failed; (void)cursor_take(&bytes, 8))
			if (read_header(table, bytes, header))
				return true;
	}
	return false;
}

/* `record` is at the function's list of data. */
static uint64_t inline_tree_of(const struct go_table *table, const struct header *header,
                               struct cursor record)
{
	uint64_t offset = record.at - header->functions.at;

	if (table->format == GO_1_16)
		return word_at(from_offset(record, -(header->functions_address + offset) % 8),
		               INLINE_TREE);
	record = from_offset(record, INLINE_TREE * sizeof(uint32_t));
	offset = cursor_fixed(&record, 4);
	return offset == UINT32_MAX ? 0 : header->function_data + offset;
}

static bool read_function(const struct go_table *table, const struct header *header,
                          struct cursor record, struct go_function *function)
{
	uint64_t table_count, data_count;
	struct cursor tables;

	(void)cursor_take(&record, table->format == GO_1_16 ? 8 : 4);
	function->name = go_string(table->names, cursor_fixed(&record, 4));
	(void)cursor_take(&record, 8);
	function->frame_sizes = cursor_fixed(&record, 4);
	function->files = cursor_fixed(&record, 4);
	function->lines = cursor_fixed(&record, 4);
	table_count = cursor_fixed(&record, 4);
	function->first_file = cursor_fixed(&record, 4);
	function->line = table->format == GO_1_20 ? cursor_fixed(&record, 4) : 0;
	(void)cursor_take(&record, 1);
	function->flags = cursor_fixed(&record, 2);
	data_count = cursor_fixed(&record, 1);
	tables = from_offset(cursor_slice(&record, 4 * table_count),
	                     INLINING_TABLE * sizeof(uint32_t));
	function->inlining = cursor_fixed(&tables, 4);
	if (data_count > INLINE_TREE)
		function->inline_tree = inline_tree_of(table, header, record);
	/* C functions that Go's linker took in are listed too, but with no frame sizes. */
	return !record.failed && *function->name && function->frame_sizes;
}

static int read_functions(struct go_table *table, const struct header *header)
{
	size_t width = table->format == GO_1_16 ? 8 : 4;
	struct cursor list = header->functions;
	uint64_t start = header->text + cursor_fixed(&list, width);

	for (uint64_t i = 0; i < header->function_count; i++) {
		struct cursor record = from_offset(header->functions, cursor_fixed(&list, width));
		struct go_function function = {.start = start,
		                               .end = header->text + cursor_fixed(&list, width)};

		if (list.failed || function.end < start)
			break;
		if (function.end > start && read_function(table, header, record, &function) &&
		    ARRAY_PUSH(table->functions, function) < 0)
			return -ENOMEM;
		start = function.end;
	}
	return 0;
}

int go_table_read(const struct elf_file *file, struct go_table *table)
{
	struct header header;

	table->file = file;
	if (!file->architecture || !is_go(file))
		return 0;
	if (load_data(table) < 0)
		return -ENOMEM;
	return find_header(table, &header) ? read_functions(table, &header) : 0;
}

void go_table_release(struct go_table *table)
{
	ARRAY_FOREACH(data, table->data)
		free(data->bytes);
	ARRAY_FREE(table->data);
	ARRAY_FREE(table->functions);
}

const struct go_function *go_function_in(const struct go_table *table, uint64_t start, uint64_t end)
{
	const struct go_function *function = table->functions.items;
	size_t left = table->functions.count;

	if (!left || start >= end)
		return NULL;
	for (; left > 1; left -= left / 2)
		if (function[left / 2 - 1].end <= start)
			function += left / 2;
	return function->end > start && function->start < end ? function : NULL;
}

const char *go_file_name(const struct go_table *table, const struct go_function *function,
                         int32_t number)
{
	struct cursor entry = from_offset(table->file_numbers,
	                                  4 * ((uint64_t)function->first_file + (uint32_t)number));
	uint64_t offset = cursor_fixed(&entry, 4);

	return entry.failed ? "" : go_string(table->file_names, offset);
}

bool go_is_wrapper(const struct go_table *table, const struct go_function *function)
{
	struct go_values files = go_values(table, function, function->files);

	return go_values_next(&files) &&
	       text_equal(go_file_name(table, function, files.value), "<autogenerated>");
}

void go_add_symbols(const struct go_table *table, struct symbol_list *functions)
{
	size_t kept = 0;

	ARRAY_FOREACH(symbol, functions->list)
		if (!go_function_in(table, symbol->start, symbol->start + 1))
			functions->list.items[kept++] = *symbol;
	functions->list.count = kept;
	ARRAY_FOREACH(function, table->functions)
		symbol_list_add(functions, &(struct symbol){.start = function->start,
		                                            .size = function->end - function->start,
		                                            .limit = function->end,
		                                            .name = function->name});
}

struct go_values go_values(const struct go_table *table, const struct go_function *function,
                           uint32_t which)
{
	return (struct go_values){
		.bytes = which ? from_offset(table->values, which) : cursor_over(NULL, 0),
		.start = function->start,
		.end = function->start,
		.limit = function->end,
		.value = -1,
		.unit = table->file->architecture->instruction_unit,
	};
}

/* Each entry is a change of the value and a length. A change of 0 ends all but the first. */
bool go_values_next(struct go_values *values)
{
	int64_t change = cursor_zigzag(&values->bytes);
	uint64_t length = cursor_varint(&values->bytes) * values->unit;

	if (values->bytes.failed || (!change && values->end != values->start) || !length ||
	    length > values->limit - values->end) {
		cursor_fail(&values->bytes);
		return false;
	}
	values->value = (int32_t)((uint32_t)values->value + (uint32_t)change);
	values->start = values->end;
	values->end += length;
	return true;
}
