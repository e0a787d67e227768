#include "symbols/go_source.h"

#include "base/cleanup.h"
#include "base/map.h"
#include "symbols/debug/source_writer.h"
#include "symbols/go_table.h"

#define MAX_INLINED_DEPTH 256

struct value_run {
	uint64_t start, end;
	int32_t value;
};

struct value_runs {
	ARRAY(struct value_run) runs;
};

struct reader {
	struct source_writer out;
	struct go_table table;
	const struct go_function *function;
	struct value_runs files, lines, inlining;
	uint32_t outer_scope;
	struct map scopes; /* by position in the function's inline tree */
};

static void expand(struct reader *reader, uint32_t which, struct value_runs *into)
{
	struct go_values values = go_values(&reader->table, reader->function, which);

	into->runs.count = 0;
	while (go_values_next(&values))
		reader->out.failed |=
			ARRAY_PUSH(into->runs,
		                   (struct value_run){values.start, values.end, values.value}) < 0;
}

static int compare_with_run(const void *key, const void *item)
{
	const struct value_run *run = item;
	uint64_t address = *(const uint64_t *)key;

	return address < run->start ? -1 : address >= run->end;
}

/* Beyond the table the value is -1. */
static struct value_run run_at(const struct value_runs *table, uint64_t address)
{
	const struct value_run *run =
		table->runs.count ? bsearch(&address, table->runs.items, table->runs.count,
	                                    sizeof(*run), compare_with_run)
				  : NULL;

	return run ? *run : (struct value_run){address, UINT64_MAX, -1};
}

static uint32_t file_at(struct reader *reader, uint64_t address)
{
	int32_t number = run_at(&reader->files, address).value;

	return source_writer_string(&reader->out,
	                            go_file_name(&reader->table, reader->function, number));
}

static uint32_t line_at(const struct reader *reader, uint64_t address)
{
	int32_t line = run_at(&reader->lines, address).value;

	return MAX(line, 0);
}

static uint32_t function_at(struct reader *reader, const char *name, uint64_t address,
                            uint32_t line)
{
	struct source_function function = {source_writer_string(&reader->out, name),
	                                   file_at(reader, address), line};

	return source_writer_function(&reader->out, &function);
}

/* An entry of the inline tree gives the name, and an address that stands for the call. */
static uint32_t scope_at(struct reader *reader, uint64_t address, int depth)
{
	int32_t position = run_at(&reader->inlining, address).value;
	struct cursor entry = go_bytes_at(&reader->table, reader->function->inline_tree);
	bool is_short = reader->table.format == GO_1_20;
	struct source_scope scope;
	const char *name;
	uint64_t call;
	uint32_t id;

	if (position < 0 || !reader->function->inline_tree || depth > MAX_INLINED_DEPTH)
		return reader->outer_scope;
	id = map_get(&reader->scopes, position);
	if (id)
		return id;
	(void)cursor_take(&entry, is_short ? 16ULL * position + 4 : 20ULL * position + 12);
	name = go_string(reader->table.names, cursor_fixed(&entry, 4));
	call = reader->function->start + cursor_fixed(&entry, 4);
	scope.function = function_at(reader, name, address, is_short ? cursor_fixed(&entry, 4) : 0);
	if (entry.failed || call >= reader->function->end ||
	    run_at(&reader->inlining, call).value >= position)
		return reader->outer_scope;
	scope.parent = scope_at(reader, call, depth + 1);
	scope.call_file = file_at(reader, call);
	scope.call_line = line_at(reader, call);
	id = source_writer_scope(&reader->out, &scope);
	reader->out.failed |= map_put(&reader->scopes, position, id) < 0;
	return id;
}

static void read_function(struct reader *reader, const struct go_function *function)
{
	struct source_scope outer = {0};

	reader->function = function;
	expand(reader, function->files, &reader->files);
	expand(reader, function->lines, &reader->lines);
	expand(reader, function->inlining, &reader->inlining);
	outer.function = function_at(reader, function->name, function->start, function->line);
	reader->outer_scope = source_writer_scope(&reader->out, &outer);
	source_writer_range(&reader->out, function->start, function->end, reader->outer_scope);
	ARRAY_FOREACH(run, reader->inlining.runs)
		if (run->value >= 0)
			source_writer_range(&reader->out, run->start, run->end,
			                    scope_at(reader, run->start, 0));
	map_release(&reader->scopes);
	ARRAY_FOREACH(run, reader->lines.runs)
		for (uint64_t at = run->start; at < run->end; at = run_at(&reader->files, at).end)
			source_writer_line(&reader->out, at, file_at(reader, at),
			                   MAX(run->value, 0));
	source_writer_end_lines(&reader->out, function->start, function->end);
}

void go_source_write(const struct elf_file *file, struct index_writer *writer)
{
	uint64_t base = writer->header.base;
	struct reader reader = {
		.out = {.index = writer, .code_start = base, .code_end = base + UINT32_MAX}};

	reader.out.failed = go_table_read(file, &reader.table) < 0;
	ARRAY_FOREACH(function, reader.table.functions)
		if (source_writer_is_code(&reader.out, function->start, function->end))
			read_function(&reader, function);
	source_writer_finish(&reader.out);
	writer->header.flags |= INDEX_HAS_SOURCE_MAP;
	source_writer_release(&reader.out);
	go_table_release(&reader.table);
	ARRAY_FREE(reader.files.runs);
	ARRAY_FREE(reader.lines.runs);
	ARRAY_FREE(reader.inlining.runs);
}
