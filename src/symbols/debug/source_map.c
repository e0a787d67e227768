#include "symbols/debug/source_map.h"

#include "base/cursor.h"

static struct source_row find_row(const struct index *index, uint64_t offset)
{
	size_t count, size;
	const struct source_block *block =
		index_part(index, INDEX_SOURCE_BLOCKS, sizeof(*block), &count);
	const void *rows = index_part(index, INDEX_SOURCE_ROWS, 1, &size);
	struct cursor in = cursor_over(rows, size);
	struct source_row row = {0};

	for (; count > 1; count -= count / 2)
		if (block[count / 2].start <= offset)
			block += count / 2;
	if (!count || offset > UINT32_MAX)
		return row;
	row.start = block->start;
	(void)cursor_take(&in, block->offset);
	for (int i = 0; i < SOURCE_ROWS_PER_BLOCK; i++) {
		row.start += cursor_varint(&in);
		if (in.failed || row.start > offset)
			break;
		row.scope += (uint32_t)cursor_zigzag(&in);
		row.file += (uint32_t)cursor_zigzag(&in);
		row.line += (uint32_t)cursor_zigzag(&in);
	}
	return row;
}

size_t source_map_find(const struct index *index, uint64_t address, struct source_frame *frames,
                       size_t capacity)
{
	size_t scope_count, function_count, count = 0;
	const struct source_scope *scopes =
		index_part(index, INDEX_SOURCE_SCOPES, sizeof(*scopes), &scope_count);
	const struct source_function *functions =
		index_part(index, INDEX_SOURCE_FUNCTIONS, sizeof(*functions), &function_count);
	struct source_row row = find_row(index, address - index->header->base);

	do {
		struct source_function function = {0};
		struct source_scope scope = {0};

		if (row.scope && row.scope <= scope_count)
			scope = scopes[row.scope - 1];
		if (scope.function && scope.function <= function_count)
			function = functions[scope.function - 1];
		count += count < capacity;
		frames[count - 1] = (struct source_frame){
			.name = index_string(index, function.name),
			.declared_file = index_string(index, function.file),
			.declared_line = function.line,
			.file = index_string(index, row.file),
			.line = row.line,
		};
		row = (struct source_row){.scope = scope.parent < row.scope ? scope.parent : 0,
		                          .file = scope.call_file,
		                          .line = scope.call_line};
	} while (row.scope);
	return count;
}
