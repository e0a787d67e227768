/* Call frame information: the entries of .eh_frame and .debug_frame, sorted by address. */
#pragma once

#include "symbols/elf_file.h"

struct cie {
	struct cursor program;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	uint8_t pointer_encoding;
	bool has_augmentation_data, is_signal_frame;
};

struct fde {
	uint64_t start, end;
	const uint8_t *program;
	uint32_t program_size;
	uint32_t cie;
};

struct cfi {
	ARRAY(struct cie) cies;
	ARRAY(struct fde) fdes; /* disjoint */
};

/* Malformed entries are passed over. Returns 0 or -ENOMEM. */
int cfi_read(const struct elf_file *file, struct cfi *cfi);
void cfi_release(struct cfi *cfi);
