#pragma once

#include "base/buffer.h"

enum name_style {
	NAMES_FULL,    /* with parameters and template arguments, but no return type */
	NAMES_SHORT,   /* without any of them */
	NAMES_MANGLED, /* as the linker knows it */
};

/* Appends a C++ or Rust symbol as people write it; any other as it is. "@plt" is kept. */
void demangle(struct buffer *out, const char *symbol, enum name_style style);

/* From the name that runs from `start` to the end of `out`. */
void drop_template_arguments(struct buffer *out, size_t start);
