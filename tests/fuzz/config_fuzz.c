#include "base/cleanup.h"
#include "base/text.h"
#include "cli/config_file.h"

/* Whatever is read must read back the same once it is written. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(buffer_release) struct buffer text = {0}, written = {0};
	AUTO(config_release) struct config first = {0}, second = {0};
	struct error err;

	buffer_append(&text, bytes, size);
	if (config_parse(&text, "fuzzed", &first, &err) < 0)
		return 0;
	ARRAY_FOREACH(entry, first.entries) {
		buffer_printf(&written, "[%s]\n", entry->section ? entry->section->name : "");
		config_put_entry(&written, entry->key, entry->value);
	}
	if (config_parse(&written, "written", &second, &err) < 0 ||
	    second.entries.count != first.entries.count)
		abort();
	for (size_t i = 0; i < first.entries.count; i++) {
		const struct config_entry *a = &first.entries.items[i],
					  *b = &second.entries.items[i];

		if (a->section != b->section || a->key != b->key || !text_equal(a->value, b->value))
			abort();
	}
	return 0;
}
