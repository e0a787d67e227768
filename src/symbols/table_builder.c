#include "symbols/table_builder.h"

#include <string.h>

static struct table_page blank_page(void)
{
	struct table_page page = {0};

	memset(page.starts, 0xff, sizeof(page.starts));
	return page;
}

static size_t position_of(const struct table_builder *builder, union rule rule)
{
	size_t at = 0;

	while (at < builder->rules && ARRAY_LAST(builder->leaves).rules[at].bits != rule.bits)
		at++;
	return at;
}

static void flush_pending(struct table_builder *builder)
{
	union rule rule =
		builder->pending.bits ? builder->pending : (union rule){.kind = RULE_NONE};
	struct table_page *leaf;
	size_t at;

	if (rule.bits == builder->last.bits || builder->failed)
		return;
	at = position_of(builder, rule);
	if (!builder->leaves.count || builder->rows == TABLE_PAGE_ROWS || at == TABLE_PAGE_RULES) {
		builder->failed = ARRAY_PUSH(builder->leaves, blank_page()) < 0;
		builder->rows = builder->rules = at = 0;
		if (builder->failed)
			return;
	}
	leaf = &ARRAY_LAST(builder->leaves);
	builder->rules = MAX(builder->rules, at + 1);
	leaf->rules[at] = builder->last = rule;
	leaf->starts[builder->rows] = builder->pending_offset;
	leaf->row_rules[builder->rows++] = at;
}

void table_builder_add(struct table_builder *builder, uint64_t address, union rule rule)
{
	uint64_t offset = address - builder->base;

	if (offset >= UINT32_MAX || offset < builder->pending_offset)
		return;
	if (offset > builder->pending_offset)
		flush_pending(builder);
	builder->pending_offset = offset;
	builder->pending = rule;
}

static size_t pages_for(size_t children)
{
	return (children + TABLE_PAGE_ROWS - 1) / TABLE_PAGE_ROWS;
}

/* Appends the level whose pages each lead to TABLE_PAGE_ROWS children of `stride` leaves each. */
static void put_level(const struct table_builder *builder, size_t stride, size_t first_child,
                      struct buffer *out)
{
	for (size_t leaf = 0; leaf < builder->leaves.count;) {
		struct table_page page = blank_page();

		page.first_child = first_child + leaf / stride;
		for (size_t row = 0; row < TABLE_PAGE_ROWS && leaf < builder->leaves.count;
		     leaf += stride)
			page.starts[row++] = builder->leaves.items[leaf].starts[0];
		buffer_append(out, &page, sizeof(page));
	}
}

void table_builder_finish(struct table_builder *builder, struct buffer *out)
{
	size_t middle_pages;

	flush_pending(builder);
	middle_pages = pages_for(builder->leaves.count);
	out->failed |= builder->failed || middle_pages > TABLE_PAGE_ROWS;
	if (middle_pages > 1)
		put_level(builder, TABLE_PAGE_ROWS, 1, out);
	if (builder->leaves.count > 1)
		put_level(builder, 1, middle_pages + (middle_pages > 1), out);
	buffer_append(out, builder->leaves.items,
	              builder->leaves.count * sizeof(struct table_page));
	ARRAY_FREE(builder->leaves);
}
