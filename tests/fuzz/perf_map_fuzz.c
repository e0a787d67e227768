#include "symbols/jit_name.h"
#include "symbols/perf_map.h"

/* A map must give the same code whether it is read at once or as it grows. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct jit_name_room room;
	struct perf_map_reader at_once = {0}, in_parts = {0};
	struct jit_table whole = {0}, table = {0};
	const char *text = (const char *)bytes;
	size_t used = perf_map_read(&in_parts, &table, text, size / 2, 0, 500);

	(void)perf_map_read(&in_parts, &table, text + used, size - used, 500, 1000);
	(void)perf_map_read(&at_once, &whole, text, size, 0, 1000);
	if (whole.codes.count != table.codes.count)
		abort();
	ARRAY_FOREACH(code, table.codes) {
		(void)jit_table_find(&table, code->start, code->time);
		(void)jit_name_frame(interner_text(&table.strings, code->name), &room);
	}
	(void)jit_table_shrink(&table);
	jit_table_release(&whole);
	jit_table_release(&table);
	return 0;
}
