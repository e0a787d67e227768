#include "base/cleanup.h"
#include "base/decimal.h"
#include "base/text.h"
#include "formats/export.h"

/* The format has no escapes, so a semicolon inside a name becomes a colon. */
void folded_put_frame(struct buffer *path, struct frame frame)
{
	size_t start = path->size;

	if (frame.kind == FRAME_IMPORTED && !strpbrk(frame.name, "\r\n"))
		buffer_puts(path, frame.name);
	else
		text_put_printable(path, frame.name);
	for (size_t at = start; at < path->size; at++)
		if (path->data[at] == ';')
			path->data[at] = ':';
	if (frame.kind == FRAME_KERNEL)
		buffer_puts(path, "_[k]");
}

const char *folded_write(const struct export_input *input, struct buffer *out)
{
	const struct outline *outline = input->outline;
	AUTO_FREE size_t *path_sizes = calloc(outline->max_depth + 1, sizeof(*path_sizes));
	AUTO(buffer_release) struct buffer path = {0};
	bool is_cpu_time = text_equal(input->type, "cpu") && text_equal(input->unit, "nanoseconds");
	bool counts = is_cpu_time && !input->mixed_periods && !input->uncounted;

	for (size_t at = 0; path_sizes && at < outline->nodes.count; at++) {
		const struct outline_node *node = &outline->nodes.items[at];
		int64_t value = counts ? (int64_t)node->samples : node->self[SIDE_NEW];

		if (node->depth) {
			buffer_truncate(&path, path_sizes[node->depth - 1]);
			buffer_puts(&path, node->depth > 1 ? ";" : "");
			folded_put_frame(&path, frame_table_get(outline->frames, node->frame));
			path_sizes[node->depth] = path.size;
		}
		if (!value)
			continue;
		buffer_puts(out, node->depth ? buffer_text(&path) : "[no stack]");
		buffer_putc(out, ' ');
		decimal_put(out, value, counts ? 0 : outline->scale);
		buffer_putc(out, '\n');
	}
	out->failed |= !path_sizes || path.failed;
	return is_cpu_time && !counts ? "the samples were taken at mixed rates, so the numbers are "
	                                "nanoseconds, not counts"
	                              : NULL;
}
