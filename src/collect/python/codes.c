#include "collect/python/codes.h"

#include "base/hash.h"
#include "base/text.h"
#include "symbols/python_lines.h"

#define MAX_BYTES (64 * MIB)
#define MAX_KEYS (1 << 20)
#define REPLACEMENT_CHARACTER 0xfffd

struct python_code {
	struct code_source source;
	struct python_codes *codes;
	uint64_t content;
	size_t size;
	const char *file;
	struct cursor lines;
	uint32_t minor, first_line;
	bool is_hidden;
	char name[]; /* followed by the file and the lines */
};

static void name_code(struct code_source *source, uint64_t address, struct code_names *names)
{
	const struct python_code *code = CONTAINER_OF(source, struct python_code, source);
	int64_t offset = (int32_t)address * (code->minor == 10 ? 2L : 1L);

	names->frames[0].frame = (struct frame){.name = *code->name ? code->name : "[no name]",
	                                        .image = text_basename(code->file),
	                                        .file = code->file,
	                                        .line = code->first_line,
	                                        .kind = FRAME_PYTHON};
	/* Before 3.10 a table that was cut looks whole, and would yield wrong lines. */
	if (address != PYTHON_NO_INSTRUCTION &&
	    (code->minor >= 10 || cursor_left(&code->lines) < PYTHON_MAX_LINES_BYTES))
		names->frames[0].line = offset < 0 ? code->first_line
		                                   : python_line_at(code->minor, code->lines,
		                                                    code->first_line, offset);
}

static void free_code(struct code_source *source)
{
	struct python_code *code = CONTAINER_OF(source, struct python_code, source);

	map_remove(&code->codes->by_content, code->content);
	code->codes->bytes -= code->size;
	free(code);
}

static void put_utf8(struct buffer *out, uint32_t character)
{
	int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	buffer_putc(out, (char)((more ? 0xff80 >> more : 0) | character >> 6 * more));
	while (more--)
		buffer_putc(out, (char)(0x80 | (character >> 6 * more & 0x3f)));
}

/* A str is an array of code points, of one, two or four bytes each. */
static void put_text(struct buffer *out, struct cursor text, size_t width)
{
	while (width >= 1 && width <= 4 && cursor_left(&text) >= width) {
		uint32_t character = cursor_fixed(&text, width);
		bool is_valid =
			character && character <= 0x10ffff && character >> 11 != 0xd800 >> 11;

		put_utf8(out, is_valid ? character : REPLACEMENT_CHARACTER);
	}
	buffer_putc(out, '\0');
}

static struct python_code *code_new(const struct python_code_record *record, size_t size)
{
	static const struct code_source_ops ops = {.name = name_code, .free = free_code};
	AUTO(buffer_release) struct buffer contents = {0};
	struct cursor in = cursor_over(record->bytes, size);
	struct python_code *code;
	size_t lines;

	for (int part = PYTHON_NAME; part <= PYTHON_FILE; part++)
		put_text(&contents, cursor_slice(&in, record->parts[part].size),
		         record->parts[part].width);
	lines = cursor_left(&in);
	buffer_append(&contents, in.at, lines);
	code = contents.failed ? NULL : malloc(sizeof(*code) + contents.size);
	if (!code)
		return NULL;
	*code = (struct python_code){.source = {.ops = &ops},
	                             .size = sizeof(*code) + contents.size,
	                             .minor = record->minor,
	                             .first_line = record->first_line};
	memcpy(code->name, contents.data, contents.size);
	code->file = code->name + strlen(code->name) + 1;
	code->lines = cursor_over(code->name + contents.size - lines, lines);
	code->is_hidden = text_equal(code->name, "__init__") && text_equal(code->file, "__init__");
	return code;
}

/* Yields a reference, or NULL. */
static struct code_source *intern(struct python_codes *codes,
                                  const struct python_code_record *record)
{
	size_t size = (size_t)record->parts[PYTHON_NAME].size + record->parts[PYTHON_FILE].size +
	              record->parts[PYTHON_LINES].size;
	uint64_t content =
		hash_bytes(&record->minor, record->bytes + size - (const __u8 *)&record->minor);
	struct python_code *code = map_get_pointer(&codes->by_content, content);

	if (code)
		return code_source_hold(&code->source);
	code = codes->bytes < MAX_BYTES ? code_new(record, size) : NULL;
	if (!code || map_put_pointer(&codes->by_content, content, code) < 0) {
		free(code);
		return NULL;
	}
	code->codes = codes;
	code->content = content;
	codes->bytes += code->size;
	return code_source_hold(&code->source);
}

void python_codes_add(struct python_codes *codes, const struct python_code_record *record)
{
	struct code_source *code;

	python_codes_age(codes, (int64_t)record->header.time);
	if (map_get(&codes->current, record->key) || codes->current.count >= MAX_KEYS)
		return;
	code = intern(codes, record);
	if (code && map_put_pointer(&codes->current, record->key, code) < 0)
		code_source_drop(code);
}

struct code_source *python_codes_find(const struct python_codes *codes, uint64_t key)
{
	return map_get_pointer(&codes->current, key) ?: map_get_pointer(&codes->previous, key);
}

bool python_code_is_hidden(const struct code_source *source)
{
	return CONTAINER_OF(source, struct python_code, source)->is_hidden;
}

static void forget_oldest(struct python_codes *codes)
{
	MAP_FOREACH(entry, &codes->previous)
		code_source_drop(entry->pointer);
	map_release(&codes->previous);
	codes->previous = TAKE(codes->current, (struct map){0});
}

void python_codes_age(struct python_codes *codes, int64_t now)
{
	if (PYTHON_PERIOD((uint64_t)now) > codes->period) {
		codes->period = PYTHON_PERIOD((uint64_t)now);
		forget_oldest(codes);
	}
}

void python_codes_release(struct python_codes *codes)
{
	forget_oldest(codes);
	forget_oldest(codes);
	map_release(&codes->by_content);
}
