/* A flame graph that needs no script: each box has its full name and figures as a tooltip. */
#include <math.h>

#include "base/cleanup.h"
#include "base/decimal.h"
#include "base/text.h"
#include "formats/export.h"

#define WIDTH 1200
#define MARGIN 10
#define HEADING_HEIGHT 54
#define ROW_HEIGHT 17
#define CHARACTER_WIDTH 6.7
#define NARROWEST 0.1

struct picture {
	const struct export_input *input;
	struct buffer *out;
	double *widths; /* by node, in pixels */
	uint32_t rows;
};

/* Writes at most `limit` characters, as XML text. */
static void put_text(struct buffer *out, const char *text, size_t limit)
{
	AUTO(buffer_release) struct buffer printable = {0};
	uint32_t code = 0;

	text_put_printable(&printable, text);
	out->failed |= printable.failed;
	for (text = buffer_text(&printable); *text; limit--) {
		size_t length = text_decode_utf8(text, &code) ?: 1;

		if (limit == 1 && text[length]) {
			buffer_puts(out, "&#8230;");
			return;
		}
		if (code == 0xfffe || code == 0xffff) /* XML has no way to write these */
			buffer_puts(out, "&#65533;");
		else if (code == '<' || code == '>' || code == '&' || code == '"')
			buffer_puts(out, code == '<'   ? "&lt;"
			                 : code == '>' ? "&gt;"
			                 : code == '&' ? "&amp;"
			                               : "&quot;");
		else
			buffer_append(out, text, length);
		text += length;
	}
}

/* The hue tells the kind of code; a name keeps its shade from one graph to the next. */
static uint32_t colour_of(struct frame frame, bool is_root)
{
	uint32_t shade = 0;

	for (const char *at = frame.name; *at; at++)
		shade = (shade * 31 + (uint8_t)*at) % 65521;
	shade %= 64;
	if (frame.kind == FRAME_INCOMPLETE)
		return 0xe58fb5;
	if (is_root || !frame_is_function(frame.kind))
		return 0xcfd3d8;
	if (frame.kind == FRAME_KERNEL || text_ends_with(frame.name, "_[k]"))
		return 0x70a0e8 + shade * 0x010100;
	if (frame.kind == FRAME_GPU || frame.kind == FRAME_WAIT)
		return 0xb8a8f8 + shade / 2 * 0x010000;
	if (frame.kind == FRAME_JIT || frame.kind == FRAME_PYTHON)
		return 0x70c878 + shade * 0x010000;
	return 0xf49050 + shade * 0x000100;
}

static void put_box(const struct picture *picture, size_t at, double x)
{
	const struct outline *outline = picture->input->outline;
	const struct outline_node *node = &outline->nodes.items[at];
	struct frame frame = frame_table_get(outline->frames, node->frame);
	double width = picture->widths[at];
	double total = decimal_to_double(node->total[SIDE_NEW], outline->scale);
	size_t y = HEADING_HEIGHT + (size_t)(picture->rows - 1 - node->depth) * ROW_HEIGHT;
	const char *name = at ? frame.name : "all";
	struct buffer *out = picture->out;

	buffer_puts(out, "<g><title>");
	put_text(out, name, SIZE_MAX);
	buffer_printf(out, " (%s, %.2f%%)%s", value_text(total, picture->input->unit).text,
	              100 * width / picture->widths[0], *frame.image ? " in " : "");
	put_text(out, frame.image, SIZE_MAX);
	buffer_printf(
		out,
		"</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" fill=\"#%06x\"/>",
		x, y, width > 2 ? width - 0.5 : width, ROW_HEIGHT - 1, colour_of(frame, !at));
	if (width >= 4 * CHARACTER_WIDTH) {
		buffer_printf(out, "<text x=\"%.2f\" y=\"%zu\">", x + 3, y + 12);
		put_text(out, name, (size_t)((width - 5) / CHARACTER_WIDTH));
		buffer_puts(out, "</text>");
	}
	buffer_puts(out, "</g>\n");
}

/* Negative values take room by their size. `below` is zeroed, one for each depth and one more. */
static void measure(struct picture *picture, double *below)
{
	const struct outline *outline = picture->input->outline;

	for (size_t at = outline->nodes.count; at-- > 0;) {
		const struct outline_node *node = &outline->nodes.items[at];

		picture->widths[at] = fabs((double)node->self[SIDE_NEW]) + below[node->depth + 1];
		below[node->depth + 1] = 0;
		below[node->depth] += picture->widths[at];
	}
	for (size_t at = 0; at < outline->nodes.count; at++) {
		picture->widths[at] *= (WIDTH - 2 * MARGIN) / fmax(below[0], 1);
		if (picture->widths[at] >= NARROWEST)
			picture->rows = MAX(picture->rows, outline->nodes.items[at].depth + 1);
	}
}

static void put_heading(const struct picture *picture)
{
	const struct export_input *input = picture->input;
	const struct outline *outline = input->outline;
	size_t height = HEADING_HEIGHT + (size_t)picture->rows * ROW_HEIGHT + MARGIN;
	double total = decimal_to_double(outline->nodes.items[0].total[SIDE_NEW], outline->scale);

	buffer_printf(picture->out,
	              "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
	              "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
	              "viewBox=\"0 0 %d %zu\" font-family=\"monospace\" font-size=\"11\">\n"
	              "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
	              "<text x=\"%d\" y=\"24\" font-size=\"16\">",
	              WIDTH, height, WIDTH, height, MARGIN);
	put_text(picture->out, input->type, 80);
	buffer_printf(picture->out,
	              ": %s</text>\n<text x=\"%d\" y=\"42\" fill=\"#555\">%s to %s%s</text>\n",
	              picture->rows ? value_text(total, input->unit).text : "nothing matches",
	              MARGIN, time_text(input->from).text, time_text(input->to).text,
	              input->estimated ? " (estimated, not measured)" : "");
}

const char *svg_write(const struct export_input *input, struct buffer *out)
{
	const struct outline *outline = input->outline;
	AUTO_FREE double *widths = calloc(outline->nodes.count, sizeof(*widths));
	AUTO_FREE double *by_depth = calloc(outline->max_depth + 2, sizeof(*by_depth));
	struct picture picture = {.input = input, .out = out, .widths = widths};

	if (!widths || !by_depth) {
		out->failed = true;
		return NULL;
	}
	measure(&picture, by_depth);
	put_heading(&picture);
	by_depth[0] = MARGIN; /* from here on, where the next box of each depth starts */
	for (size_t at = 0; at < outline->nodes.count; at++) {
		uint32_t depth = outline->nodes.items[at].depth;

		if (widths[at] >= NARROWEST)
			put_box(&picture, at, by_depth[depth]);
		by_depth[depth + 1] = by_depth[depth];
		by_depth[depth] += widths[at];
	}
	buffer_puts(out, "</svg>\n");
	return NULL;
}
