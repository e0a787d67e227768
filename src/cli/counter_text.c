#include "cli/counter_text.h"

#include "base/cleanup.h"
#include "base/text.h"

struct short_text counter_text(double value, const char *unit)
{
	struct short_text out;

	if (text_equal(unit, "percent"))
		(void)snprintf(out.text, sizeof(out.text), "%.1f%%", value);
	else if (text_equal(unit, "hertz"))
		(void)snprintf(out.text, sizeof(out.text), "%.0f MHz", value / 1e6);
	else if (text_equal(unit, "watts"))
		(void)snprintf(out.text, sizeof(out.text), "%.2f W", value);
	else if (text_equal(unit, "celsius"))
		(void)snprintf(out.text, sizeof(out.text), "%.1f C", value);
	else
		out = value_text(value, unit);
	return out;
}

void table_add_labels(struct table *table, struct labels labels)
{
	AUTO(buffer_release) struct buffer cell = {0};

	LABELS_FOREACH(key, labels) {
		const char *value = label_value(key);
		const char *quote = strpbrk(value, ",\"'\\{}=~ ") ? "\"" : "";

		buffer_printf(&cell, "%s%s=%s", cell.size ? "," : "", key, quote);
		for (; *value; value++)
			buffer_printf(&cell, strchr("\"\\", *value) ? "\\%c" : "%c", *value);
		buffer_puts(&cell, quote);
	}
	table_add(table, "%s", buffer_text(&cell));
	table->cells.failed |= cell.failed;
}
