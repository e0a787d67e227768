#pragma once

#include "symbols/cfi.h"
#include "symbols/table_builder.h"

/* Runs an FDE's program once, from start to end, and adds a row wherever the rule changes. */
void cfi_add_rows(const struct cfi *cfi, const struct fde *fde, struct table_builder *table);
