#pragma once

#include "symbols/architecture.h"
#include "symbols/cfi.h"

struct cfi_rows {
	const struct architecture *architecture;
	struct table_builder *table;
	/* If set, it is asked for each instruction's rule, in rising order. */
	union rule (*mend)(void *context, uint64_t address, union rule rule);
	void *context;
};

void cfi_add_rows(const struct cfi *cfi, const struct fde *fde, const struct cfi_rows *rows);
/* Whether the entry makes a frame that it never gives up. */
bool cfi_lacks_epilogues(const struct cfi *cfi, const struct fde *fde,
                         const struct architecture *architecture);
