/*
 * Unwind rows for Go on arm64. Its table gives the frame's size at every address. A frame has the
 * return address at its bottom, and the caller's x29 a word below that. The runtime's few functions
 * that move the stack pointer to another stack are known by name; in any other, the walk stops.
 */
#include "base/text.h"
#include "symbols/arm64/arm64.h"

#define GO_MOVE_TO_SP 0x9100001f      /* mov sp, xN */
#define GO_LOAD_FROM_M 0xf9400086     /* ldr x6, [x4, N] */
#define GO_STORE_CALLER_PC 0xf9000383 /* str x3, [x28, N] */
#define WITHOUT_OFFSET 0xffc003ff

enum role {
	ORDINARY,
	ROOT,
	INJECTED,
	EXECUTE,
	CLONE,
	/* These differ from an ordinary function only once they have moved the stack pointer. */
	LEAVING,
	SYSTEM_STACK,
	MORE_STACK,
	CGO_CALL,
	BY_FRAME_POINTER,
	UNKNOWN_SWITCH,
};

static const struct {
	const char *name;
	enum role role;
} special_functions[] = {
	{"_rt0_arm64_linux", ROOT},
	{"gogo", LEAVING},
	{"runtime.asmcgocall", CGO_CALL},
	{"runtime.asyncPreempt", INJECTED},
	{"runtime.clone", CLONE},
	{"runtime.execute", EXECUTE},
	{"runtime.goexit", ROOT},
	{"runtime.gogo", LEAVING},
	{"runtime.mcall", LEAVING},
	{"runtime.morestack", MORE_STACK},
	{"runtime.mstart", ROOT},
	{"runtime.nanotime1", BY_FRAME_POINTER},
	{"runtime.rt0_go", ROOT},
	{"runtime.sigpanic", INJECTED},
	{"runtime.sigtramp", ORDINARY},
	{"runtime.systemstack", SYSTEM_STACK},
	{"runtime.vgetrandom1", BY_FRAME_POINTER},
	{"runtime.walltime", BY_FRAME_POINTER},
	{"runtime.walltime1", BY_FRAME_POINTER},
	/* Go 1.16 has no flags. */
	{"runtime.cgocallback", UNKNOWN_SWITCH},
	{"runtime.jmpdefer", UNKNOWN_SWITCH},
};

static const union rule unsupported = {.kind = RULE_UNSUPPORTED};
static const union rule root = {.kind = RULE_ROOT};

/* How far a pass through one function has come. */
struct pass {
	const struct go_table *table;
	struct cursor code;
	enum role role;
	unsigned switches; /* moves to sp, or system calls in clone, that lie behind */
	int32_t first_size;
};

static enum role role_of(const struct go_table *table, const struct go_function *function)
{
	for (size_t i = 0; i < COUNT_OF(special_functions); i++)
		if (text_equal(function->name, special_functions[i].name) &&
		    !go_is_wrapper(table, function))
			return special_functions[i].role;
	if (function->flags & GO_TOP_FRAME)
		return ROOT;
	return function->flags & GO_WRITES_SP ? UNKNOWN_SWITCH : ORDINARY;
}

/* In words, the offset of the first load or store of this kind; or 0. */
static uint32_t find_offset(struct cursor code, uint32_t instruction)
{
	while (cursor_left(&code)) {
		uint32_t word = cursor_fixed(&code, 4);

		if ((word & WITHOUT_OFFSET) == instruction)
			return word >> 10 & 0xfff;
	}
	return 0;
}

/* Where the thread keeps its goroutine differs by version, and systemstack shows it. */
static union rule by_saved_state(const struct go_table *table, enum go_step step, int32_t offset)
{
	ARRAY_FOREACH(function, table->functions) {
		uint32_t current;

		if (!text_equal(function->name, "runtime.systemstack"))
			continue;
		current = find_offset(
			elf_file_at(table->file, function->start, function->end - function->start),
			GO_LOAD_FROM_M);
		if (current && current <= INT8_MAX && offset > 0)
			return (union rule){.kind = RULE_GO,
			                    .flags = step,
			                    .offset = offset,
			                    .fp_slot = (int8_t)current};
	}
	return unsupported;
}

/* `is_new`: the frame was just made, and x29 may not be saved yet. */
static union rule rule_by_size(const struct pass *pass, int32_t size, bool is_new)
{
	union rule rule = {.kind = RULE_CFA,
	                   .base = REG_SP,
	                   .offset = size,
	                   .flags = RULE_SLOTS_BY_BASE,
	                   .fp_slot = size && !is_new ? -1 : SLOT_UNCHANGED,
	                   .ra_slot = size ? 0 : SLOT_UNCHANGED};

	if (size < 0 || size > MAX_FRAME_BYTES)
		return unsupported;
	if (pass->role == INJECTED || pass->role == EXECUTE) {
		rule.kind = RULE_GO;
		rule.flags = pass->role == INJECTED ? GO_STEP_INJECTED : GO_STEP_NEXT_GOROUTINE;
	}
	return rule;
}

/*
 * asmcgocall has two paths to C, and each ends by moving sp back. While it calls, the frame tells
 * the way. `word` is the instruction at hand.
 */
static union rule rule_of_cgo_call(const struct pass *pass, uint32_t word, int32_t size)
{
	const uint32_t call_x1 = 0xd63f0020;

	if (word == call_x1)
		return (union rule){
			.kind = RULE_GO, .flags = GO_STEP_DEPTH, .offset = pass->first_size};
	if (pass->switches <= 2)
		return by_saved_state(pass->table, GO_STEP_SAVED_CALL, pass->first_size);
	return pass->switches % 2 ? rule_by_size(pass, size, false) : unsupported;
}

static union rule rule_after_switch(const struct pass *pass, uint32_t word, int32_t size)
{
	bool is_back = pass->switches > 1;

	switch (pass->role) {
	case LEAVING: /* the goroutine is given up, and may be running elsewhere already */
		return root;
	case SYSTEM_STACK:
		return is_back ? rule_by_size(pass, size, false)
		               : by_saved_state(pass->table, GO_STEP_SAVED_CALL, pass->first_size);
	case MORE_STACK:
		return by_saved_state(pass->table, GO_STEP_SAVED_PC,
		                      8 * (int32_t)find_offset(pass->code, GO_STORE_CALLER_PC));
	case CGO_CALL:
		return rule_of_cgo_call(pass, word, size);
	case BY_FRAME_POINTER:
		if (is_back)
			return rule_by_size(pass, size, false);
		return size > 0 && size <= MAX_FRAME_BYTES
		               ? arm64_rule(REG_FP, size + 8, -size / 8 - 1, -size / 8)
		               : unsupported;
	default:
		return unsupported;
	}
}

/* Parent and child both come back from the system call, and the child goes on past the return. */
static union rule rule_of_clone(struct pass *pass, uint32_t word, int32_t size)
{
	const uint32_t ret = 0xd65f03c0;
	union rule rule = pass->switches > 1 ? root : rule_by_size(pass, size, false);

	if (pass->switches == 1 && rule.kind == RULE_CFA)
		rule.kind = RULE_CLONE;
	pass->switches += word == (pass->switches ? ret : ARM64_SVC);
	return rule;
}

static union rule rule_at(struct pass *pass, uint64_t at, int32_t size, bool is_new)
{
	uint32_t word = pass->role >= CLONE ? arm64_word(pass->code, at) : 0;
	union rule rule;

	if (pass->role == ROOT)
		return root;
	if (pass->role == CLONE)
		return rule_of_clone(pass, word, size);
	rule = pass->switches ? rule_after_switch(pass, word, size)
	                      : rule_by_size(pass, size, is_new);
	pass->switches += (word & ~0x3e0U) == GO_MOVE_TO_SP;
	return rule;
}

void arm64_add_go_rows(const struct go_table *table, const struct go_function *function,
                       struct table_builder *builder)
{
	uint64_t address = function->start;
	struct pass pass = {table, elf_file_at(table->file, address, function->end - address),
	                    role_of(table, function), 0, 0};
	struct go_values sizes = go_values(table, function, function->frame_sizes);

	table_builder_add(builder, address, unsupported);
	while (go_values_next(&sizes)) {
		bool is_new = !pass.first_size;
		/* In an ordinary function only the first two instructions of a range can differ. */
		uint64_t end = MIN(sizes.end, pass.role >= CLONE ? address + cursor_left(&pass.code)
		                                                 : sizes.start + 8);

		pass.first_size = pass.first_size ?: sizes.value;
		for (uint64_t at = sizes.start; at < end; at += 4, is_new = false)
			table_builder_add(builder, at,
			                  rule_at(&pass, at - address, sizes.value, is_new));
	}
}
