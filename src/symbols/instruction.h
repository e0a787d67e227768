/* One instruction of this machine's kind, as far as the placing of uprobes needs to know it. */
#pragma once

#include <stdbool.h>

#include "base/cursor.h"

enum instruction_kind {
	INSTRUCTION_INVALID, /* or one that only data would decode to */
	INSTRUCTION_PLAIN,
	INSTRUCTION_MARKER, /* a branch target's mark, which does nothing */
	INSTRUCTION_BRANCH,
	INSTRUCTION_INDIRECT_JUMP,
	INSTRUCTION_RETURN,
};

struct instruction {
	enum instruction_kind kind;
	uint8_t length;
	bool can_probe;
	bool can_pass;    /* a probe after it sees the stack and the arguments as they were */
	int64_t distance; /* from its start to a branch's target */
};

struct instruction instruction_decode(struct cursor code);
/* Whether `code` is exactly one call. */
bool instruction_is_call(struct cursor code);
