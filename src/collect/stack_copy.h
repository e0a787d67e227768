/* The rest of a stack that the kernel could not walk. It is never stored. */
#pragma once

#include "base/array.h"
#include "bpf/abi.h"
#include "collect/leaf.h"

#include <stdbool.h>
#include <stdint.h>

struct stack_page {
	uint64_t address;
	uint8_t bytes[STACK_PAGE_BYTES];
};

struct stack_memory {
	uint64_t time; /* of the capture that it belongs to */
	struct walk walk;
	uint64_t leaf_time; /* the same for `leaf`, which may come alone */
	struct frameless_leaf leaf;
	ARRAY(struct stack_page) pages;
};

/* walk_step() on a copy. Stores the address to name the frame by, which it is leaving. */
enum walk_end stack_copy_step(struct stack_memory *copy, union rule rule, uint64_t *ret_address);
uint64_t stack_copy_next_address(const struct stack_memory *copy);
