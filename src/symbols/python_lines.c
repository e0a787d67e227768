#include "symbols/python_lines.h"

#define NO_LINE_IN_3_10 (-128)
#define STARTS_ENTRY 0x80
#define VARINT_GOES_ON 0x40

enum location_form {
	FORM_NEXT_LINES = 10, /* to 12: the same line, or one of the next two */
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NONE = 15,
};

/* Pairs that say: after so many more bytes, the line changes by so much. */
static int64_t line_in_3_8(struct cursor table, int64_t line, int64_t offset)
{
	for (const uint8_t *pair; (pair = cursor_take(&table, 2)) && (offset -= pair[0]) >= 0;)
		line += (int8_t)pair[1];
	return line;
}

/* Pairs that say: for the next so many bytes, the line has changed by so much. */
static int64_t line_in_3_10(struct cursor table, int64_t line, int64_t offset)
{
	for (const uint8_t *pair; (pair = cursor_take(&table, 2));) {
		bool has_line = (int8_t)pair[1] != NO_LINE_IN_3_10;

		line += has_line ? (int8_t)pair[1] : 0;
		offset -= pair[0];
		if (offset < 0)
			return has_line ? line : 0;
	}
	return 0;
}

static int64_t signed_varint(struct cursor *table)
{
	uint64_t value = 0, byte = VARINT_GOES_ON;

	for (unsigned shift = 0; shift < 36 && (byte & VARINT_GOES_ON); shift += 6) {
		byte = cursor_fixed(table, 1);
		value |= (byte % VARINT_GOES_ON) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Entries whose first byte holds their form and how many code units they cover. */
static int64_t line_in_3_11(struct cursor table, int64_t line, int64_t offset)
{
	while (cursor_left(&table)) {
		uint8_t first = cursor_fixed(&table, 1);
		int form = first >> 3 & 15;

		if (!(first & STARTS_ENTRY))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += signed_varint(&table);
		else if (form >= FORM_NEXT_LINES && form != FORM_NONE)
			line += form - FORM_NEXT_LINES;
		offset -= 2L * ((first & 7) + 1);
		if (offset < 0)
			return form == FORM_NONE || table.failed ? 0 : line;
	}
	return 0;
}

uint32_t python_line_at(unsigned minor, struct cursor table, uint32_t first_line, uint32_t offset)
{
	int64_t line = minor >= 11   ? line_in_3_11(table, first_line, offset)
	               : minor == 10 ? line_in_3_10(table, first_line, offset)
	                             : line_in_3_8(table, first_line, offset);

	return line > 0 && line <= INT32_MAX ? line : 0;
}
