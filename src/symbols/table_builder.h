/* Packs rows, given in rising order, into the pages of bpf/table.h. Start from a zeroed one. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "bpf/table.h"

struct table_builder {
	uint64_t base; /* the caller sets it */
	ARRAY(struct table_page) leaves;
	size_t rows, rules; /* in the last leaf */
	uint64_t pending_offset;
	union rule pending, last;
	bool failed;
};

/* `rule` holds from `address` up to the next row. A row at the same address replaces the last. */
void table_builder_add(struct table_builder *builder, uint64_t address, union rule rule);
/* Appends the pages and releases the builder. */
void table_builder_finish(struct table_builder *builder, struct buffer *out);

/* The return address is `frame_bytes` above the stack pointer, and no register is saved. */
static inline union rule rule_of_plain_frame(int32_t frame_bytes)
{
	return (union rule){.kind = RULE_CFA,
	                    .base = REG_SP,
	                    .offset = frame_bytes + 8,
	                    .fp_slot = SLOT_UNCHANGED,
	                    .bx_slot = SLOT_UNCHANGED};
}
