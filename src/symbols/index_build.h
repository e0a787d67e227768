#pragma once

#include <stddef.h>

#include "base/error.h"

/* Writes the index of the ELF file in `bytes`, which may be changed, to `out`. */
int index_build(void *bytes, size_t size, int out, struct error *err);
