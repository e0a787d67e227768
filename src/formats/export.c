#include "formats/export.h"

#include "base/text.h"

static const struct export_format formats[] = {
	{"folded", "text/plain; charset=utf-8", "folded", EXPORT_GRAPH, folded_write},
	{"svg", "image/svg+xml", "svg", EXPORT_GRAPH, svg_write},
	{"csv", "text/csv; charset=utf-8", "csv", EXPORT_REPORT, NULL},
	{"json", "application/json", "json", EXPORT_REPORT, NULL},
	{"flamewell", "application/octet-stream", "flamewell", EXPORT_WINDOWS, NULL},
};

int export_format_find(const char *name, const struct export_format **ret, struct error *err)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (text_equal(name, formats[i].name)) {
			*ret = &formats[i];
			return 0;
		}
	}
	return error_set(err, -EINVAL, "cannot export as '%.100s': write " EXPORT_FORMAT_NAMES,
	                 name);
}

const char *export_format_guess(const char *path)
{
	const char *dot = strrchr(path ?: "", '.');

	for (size_t i = 0; dot && i < COUNT_OF(formats); i++)
		if (text_equal(dot + 1, formats[i].extension))
			return formats[i].name;
	return formats[0].name;
}
