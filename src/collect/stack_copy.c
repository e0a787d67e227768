#include "collect/stack_copy.h"

#include <string.h>

#include "bpf/unwind.h"

static int stack_read(struct stack_memory *memory, __u64 address, __u64 *ret_word)
{
	ARRAY_FOREACH(page, memory->pages) {
		if (address - page->address < STACK_PAGE_BYTES && address % 8 == 0) {
			memcpy(ret_word, page->bytes + (address - page->address),
			       sizeof(*ret_word));
			return 0;
		}
	}
	return -1;
}

enum walk_end stack_copy_step(struct stack_memory *copy, union rule rule, uint64_t *ret_address)
{
	enum walk_end end;

	*ret_address = walk_frame_address(&copy->walk, rule);
	end = walk_step(&copy->walk, copy, rule);
	return end == WALK_UNREADABLE && copy->pages.count ? WALK_COPY_SHORT : end;
}

uint64_t stack_copy_next_address(const struct stack_memory *copy)
{
	return walk_lookup_address(&copy->walk);
}
