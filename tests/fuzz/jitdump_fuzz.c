#include "symbols/jitdump.h"

/* A dump must give the same code whether it is read at once or as it grows. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	const struct jitdump_times times = {.earliest = 1, .latest = 1000, .guess = 500};
	struct jitdump_reader at_once = {0}, in_parts = {0};
	struct jit_table whole = {0}, table = {0};
	size_t used = jitdump_read(&in_parts, &table, bytes, size / 2, &times);

	(void)jitdump_read(&in_parts, &table, bytes + used, size - used, &times);
	(void)jitdump_read(&at_once, &whole, bytes, size, &times);
	if (whole.codes.count != table.codes.count || whole.lines.count != table.lines.count)
		abort();
	ARRAY_FOREACH(code, table.codes)
		(void)jit_table_line(&table, code, code->start + code->size / 2);
	(void)jit_table_shrink(&table);
	jit_table_release(&whole);
	jit_table_release(&table);
	return 0;
}
