/* The formats that a merged graph can be written in. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/time_text.h"
#include "profile/graph.h"

struct export_input {
	const struct outline *outline;
	const char *type, *unit;
	int64_t from, to;
	bool mixed_periods; /* its samples do not all stand for the same amount */
	bool estimated;     /* some of its values are inferred, not observed */
	bool uncounted;     /* some of its values have no count of samples */
};

/* What a format is made from. Only a graph's has `write`. */
enum export_source {
	EXPORT_GRAPH,
	EXPORT_REPORT,
	EXPORT_WINDOWS,
};

#define EXPORT_FORMAT_NAMES "folded, svg, csv, json or flamewell"

struct export_format {
	const char *name, *media_type, *extension;
	enum export_source source;
	/* Returns a warning for the user, or NULL. Running out of memory fails `out`. */
	const char *(*write)(const struct export_input *input, struct buffer *out);
};

int export_format_find(const char *name, const struct export_format **ret, struct error *err);

/* Appends a frame's name as a folded stack has it. */
void folded_put_frame(struct buffer *path, struct frame frame);

/* By the ending of `path`, which may be NULL; folded if that says nothing. */
const char *export_format_guess(const char *path);

const char *folded_write(const struct export_input *input, struct buffer *out);
const char *svg_write(const struct export_input *input, struct buffer *out);
