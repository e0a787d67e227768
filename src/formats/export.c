#include "formats/export.h"

#include "base/text.h"

static const struct export_format formats[] = {
	{"folded", "text/plain; charset=utf-8", "folded", folded_write},
	{"svg", "image/svg+xml", "svg", svg_write},
};

int export_format_find(const char *name, const struct export_format **ret, struct error *err)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (text_equal(name, formats[i].name)) {
			*ret = &formats[i];
			return 0;
		}
	}
	return error_set(err, -EINVAL, "cannot export as '%.100s': the formats are folded and svg",
	                 name);
}
