/*
 * Unwind rows for Go. Its table gives the frame's size at every address, which is all that
 * compiled code needs. The rest of this file is about the runtime's few assembly functions that
 * move the stack pointer to another stack. They are known by name, and the instructions that
 * matter are looked for in their code; where those are not as expected, the walk stops.
 */
#include "base/text.h"
#include "symbols/x86_64/x86_64.h"

#define MAX_CHANGES 12
#define NOWHERE UINT64_MAX

/* The offset that follows the first match at or after `from`, or NOWHERE. */
#define AFTER(plan, from, bytes) find_after((plan)->code, from, bytes, sizeof(bytes) - 1)

#define ALIGN_SP "\x48\x83\xe4\xf0"
#define SUBTRACT_FROM_SP "\x48\x83\xec"
#define MOVE_BX_TO_SP "\x48\x89\xdc"
#define MOVE_SI_TO_SP "\x48\x89\xf4"
#define POP_R12 0x5c41
#define SYSCALL "\x0f\x05"

static const union rule by_size = {0};
static const union rule unsupported = {.kind = RULE_UNSUPPORTED};
static const union rule root = {.kind = RULE_ROOT};
static const union rule by_frame_pointer = {
	.kind = RULE_CFA, .base = REG_FP, .offset = 16, .fp_slot = -2, .bx_slot = SLOT_LOST};

/* Addresses are offsets into the function here. */
struct plan {
	const struct go_table *table;
	struct cursor code;
	uint64_t fp_saved, fp_set; /* from where on; NOWHERE if it keeps no frame pointer */
	int32_t first_size;        /* of the frame, once it has one */
	bool has_go_step;          /* its rules by size are of the kind RULE_GO */
	enum go_step step;
	struct {
		uint64_t from;
		union rule rule;
	} changes[MAX_CHANGES]; /* rising; before the first, the rule is `by_size` */
	size_t change_count;
};

static uint64_t find_after(struct cursor code, uint64_t from, const char *bytes, size_t size)
{
	const uint8_t *start = code.at, *found;

	(void)cursor_take(&code, from);
	found = memmem(code.at, cursor_left(&code), bytes, size);
	return found ? found - start + size : NOWHERE;
}

/* 0 beyond the code. */
static uint64_t number_at(struct cursor code, uint64_t offset, size_t size)
{
	(void)cursor_take(&code, offset);
	return cursor_fixed(&code, size);
}

/* A place that was not found leaves the whole function without rules. */
static void change_at(struct plan *plan, uint64_t from, union rule rule)
{
	if (from == NOWHERE || plan->change_count >= MAX_CHANGES - 1) {
		plan->changes[0].from = 0;
		plan->changes[0].rule = unsupported;
		plan->changes[1].from = NOWHERE;
		plan->change_count = MAX_CHANGES;
		return;
	}
	plan->changes[plan->change_count].from = from;
	plan->changes[plan->change_count++].rule = rule;
}

/* The length of an instruction that has `opcode` between rbp and the slot at rsp + `slot`, or 0. */
static uint64_t slot_instruction(struct cursor code, uint64_t at, uint64_t opcode, uint64_t slot)
{
	uint64_t start = number_at(code, at, 4) ^ (0x242c0048 | opcode << 8);

	if (start == 0)
		return slot == 0 ? 4 : 0;
	if (start == 0x400000)
		return number_at(code, at + 4, 1) == slot ? 5 : 0;
	return start == 0x800000 && number_at(code, at + 4, 4) == slot ? 8 : 0;
}

/* Go 1.21 and later push rbp; earlier versions make room for the whole frame, and then store it. */
static void read_prologue(struct plan *plan, const struct go_function *function)
{
	struct go_values sizes = go_values(plan->table, function, function->frame_sizes);
	uint64_t at, store, load;

	plan->fp_saved = plan->fp_set = NOWHERE;
	while (go_values_next(&sizes) && sizes.value == 0)
		;
	if (sizes.value <= 0)
		return;
	plan->first_size = sizes.value;
	at = sizes.start - function->start;
	if (sizes.value == 8 && number_at(plan->code, at - 1, 4) == 0xe5894855) {
		plan->fp_saved = at;
		plan->fp_set = at + 3;
		return;
	}
	store = slot_instruction(plan->code, at, 0x89, sizes.value - 8);
	load = slot_instruction(plan->code, at + store, 0x8d, sizes.value - 8);
	if (store)
		plan->fp_saved = at + store;
	if (store && load)
		plan->fp_set = at + store + load;
}

/* After the next `mov rsp, g.sched.sp`, which up to Go 1.20 can go through rbx. */
static uint64_t after_switch(const struct plan *plan, uint64_t from)
{
	uint64_t through_bx = AFTER(plan, from, MOVE_BX_TO_SP);

	for (uint64_t at = from; at < MIN(through_bx, cursor_left(&plan->code)); at++)
		if ((number_at(plan->code, at, 4) & ~0x070001ULL) == (0x608b48 | GO_SAVED_SP << 24))
			return at + 4;
	return through_bx;
}

/* Where the thread keeps its goroutine differs by version and linker, and systemstack shows it. */
static union rule by_saved_state(const struct go_table *table, enum go_step step)
{
	ARRAY_FOREACH(function, table->functions) {
		struct plan own = {.code = elf_file_at(table->file, function->start,
		                                       function->end - function->start)};
		uint64_t tls, current;

		if (!text_equal(function->name, "runtime.systemstack"))
			continue;
		tls = MIN(AFTER(&own, 0, "\x64\x48\x8b\x04\x25"), AFTER(&own, 0, "\x48\xc7\xc1"));
		current = number_at(own.code, AFTER(&own, 0, "\x48\x8b\x83"), 4);
		/* The last two are loads from GO_THREAD and from GO_SAVED_SP. */
		if (tls != NOWHERE && current && current / 8 <= INT8_MAX &&
		    AFTER(&own, 0, "\x48\x8b\x58\x30") != NOWHERE &&
		    AFTER(&own, 0, "\x48\x8b\x60\x38") != NOWHERE)
			return (union rule){.kind = RULE_GO,
			                    .flags = step,
			                    .offset = (int32_t)number_at(own.code, tls, 4),
			                    .fp_slot = (int8_t)(current / 8)};
	}
	return unsupported;
}

/* For a function that has left its own frame on the goroutine's stack. */
static union rule back_to_goroutine(const struct plan *plan)
{
	if (plan->fp_set != NOWHERE)
		return by_frame_pointer;
	return plan->first_size ? unsupported : by_saved_state(plan->table, GO_STEP_SAVED_CALL);
}

static void plan_root(struct plan *plan)
{
	change_at(plan, 0, root);
}

/* The goroutine is given up, and may be running elsewhere already. */
static void plan_leaving(struct plan *plan)
{
	change_at(plan, after_switch(plan, 0), root);
}

/* Up to Go 1.16 it holds the switch; since then it jumps to a function named gogo. */
static void plan_gogo(struct plan *plan)
{
	uint64_t loaded = AFTER(plan, 0, "\x48\x8b\x23"); /* mov rsp, [rbx] */

	if (loaded != NOWHERE)
		change_at(plan, loaded, root);
}

static void plan_by_frame_pointer(struct plan *plan)
{
	change_at(plan, plan->fp_set, by_frame_pointer);
}

static void plan_systemstack(struct plan *plan)
{
	uint64_t left = after_switch(plan, 0);

	change_at(plan, left, back_to_goroutine(plan));
	change_at(plan, after_switch(plan, left), by_size);
}

static void plan_morestack(struct plan *plan)
{
	change_at(plan, after_switch(plan, 0), by_saved_state(plan->table, GO_STEP_SAVED_PC));
}

/* The last byte of the next call, which is `call rax` or a direct one. */
static uint64_t next_call(const struct plan *plan, uint64_t from)
{
	uint64_t indirect = AFTER(plan, from, "\xff\xd0"), direct = AFTER(plan, from, "\xe8");

	if (direct < indirect)
		return direct + 3;
	return indirect == NOWHERE ? NOWHERE : indirect - 1;
}

/* It has two paths to C: one that switches stacks, and one for when it is on the system's. */
static void plan_asmcgocall(struct plan *plan)
{
	uint64_t slot = AFTER(plan, 0, "\x48\x2b\x74\x24"); /* sub rsi, [rsp + depth] */
	uint64_t at = after_switch(plan, 0);
	union rule by_depth = {.kind = RULE_GO,
	                       .flags = GO_STEP_DEPTH,
	                       .offset = plan->first_size + 8,
	                       .fp_slot = (int8_t)(number_at(plan->code, slot, 1) / 8)};

	if (slot == NOWHERE && AFTER(plan, 0, "\x48\x2b\x34\x24") == NOWHERE)
		at = NOWHERE;
	change_at(plan, at, back_to_goroutine(plan));
	for (int path = 0; path < 2; path++) {
		if (path) {
			at = AFTER(plan, at, SUBTRACT_FROM_SP);
			change_at(plan, at,
			          plan->fp_set != NOWHERE ? by_frame_pointer : unsupported);
		}
		at = next_call(plan, AFTER(plan, at, ALIGN_SP));
		change_at(plan, at, by_depth);
		at = AFTER(plan, at, MOVE_SI_TO_SP);
		change_at(plan, at, by_size);
	}
}

/* Parent and child both come back from the system call, and only one has a caller. */
static void plan_clone(struct plan *plan)
{
	uint64_t returned = AFTER(plan, 0, SYSCALL);

	change_at(plan, returned, unsupported);
	change_at(plan, AFTER(plan, returned, MOVE_SI_TO_SP), root);
}

static void plan_signal_return(struct plan *plan)
{
	change_at(plan, 0, (union rule){.kind = RULE_SIGNAL});
}

static void plan_injected(struct plan *plan)
{
	plan->has_go_step = true;
	plan->step = GO_STEP_INJECTED;
}

static void plan_execute(struct plan *plan)
{
	plan->has_go_step = true;
	plan->step = GO_STEP_NEXT_GOROUTINE;
}

static void plan_unsupported(struct plan *plan)
{
	change_at(plan, 1, unsupported);
}

/* Go 1.16 has no flags, and there it moves the stack pointer behind the assembler's back. */
static void plan_crosscall(struct plan *plan)
{
	if (!plan->first_size)
		plan_unsupported(plan);
}

/* Go's own traceback ends here, but the interrupted frame lies beyond. */
static void plan_ordinary(struct plan *plan)
{
	(void)plan;
}

static const struct {
	const char *name;
	void (*plan)(struct plan *plan);
} special_functions[] = {
	{"_rt0_amd64", plan_root},
	{"_rt0_amd64_linux", plan_root},
	{"crosscall2", plan_crosscall},
	{"gogo", plan_gogo},
	{"runtime.asmcgocall", plan_asmcgocall},
	{"runtime.asmcgocall_no_g", plan_by_frame_pointer},
	{"runtime.asyncPreempt", plan_injected},
	{"runtime.callCgoMmap", plan_by_frame_pointer},
	{"runtime.callCgoMunmap", plan_by_frame_pointer},
	{"runtime.callCgoSigaction", plan_by_frame_pointer},
	{"runtime.cgocallback", plan_by_frame_pointer},
	{"runtime.clone", plan_clone},
	{"runtime.execute", plan_execute},
	{"runtime.goexit", plan_root},
	{"runtime.gogo", plan_gogo},
	{"runtime.jmpdefer", plan_unsupported},
	{"runtime.mcall", plan_leaving},
	{"runtime.morestack", plan_morestack},
	{"runtime.mstart", plan_root},
	{"runtime.nanotime1", plan_by_frame_pointer},
	{"runtime.rt0_go", plan_root},
	{"runtime.sigfwd", plan_by_frame_pointer},
	{"runtime.sigpanic", plan_injected},
	{"runtime.sigpanic0", plan_injected},
	{"runtime.sigreturn", plan_signal_return},
	{"runtime.sigreturn__sigaction", plan_signal_return},
	{"runtime.sigtramp", plan_ordinary},
	{"runtime.systemstack", plan_systemstack},
	{"runtime.vgetrandom1", plan_by_frame_pointer},
	{"runtime.walltime", plan_by_frame_pointer},
	{"runtime.walltime1", plan_by_frame_pointer},
	{"time.now", plan_by_frame_pointer},
};

static void choose_plan(struct plan *plan, const struct go_function *function)
{
	for (size_t i = 0; i < COUNT_OF(special_functions); i++) {
		if (text_equal(function->name, special_functions[i].name) &&
		    !go_is_wrapper(plan->table, function)) {
			special_functions[i].plan(plan);
			return;
		}
	}
	if (function->flags & GO_TOP_FRAME)
		plan_root(plan);
	else if (function->flags & GO_WRITES_SP)
		plan_unsupported(plan);
}

static union rule rule_by_size(const struct plan *plan, uint64_t at, int32_t size)
{
	union rule rule;

	if (size < -8 || size > INT32_MAX - 8)
		return unsupported;
	rule = rule_of_plain_frame(size);
	if (size < 0) {
		/* Around vfork, the return address is kept where the child cannot spoil it. */
		rule.kind = RULE_RA_IN_REGISTER;
		rule.ra_register = 12;
		return number_at(plan->code, at - 2, 2) == POP_R12 ? rule : unsupported;
	}
	rule.bx_slot = SLOT_LOST; /* Go preserves no register but the frame pointer */
	if (size && plan->fp_saved == NOWHERE)
		rule.fp_slot = SLOT_LOST;
	else if (size && at >= plan->fp_saved)
		rule.fp_slot = -2;
	if (plan->has_go_step) {
		rule.kind = RULE_GO;
		rule.flags = plan->step;
	}
	return rule;
}

/* Where an `add rsp, N` that ends at `end` starts. Up to Go 1.20, rbp is the caller's by then. */
static uint64_t epilogue_before(const struct plan *plan, uint64_t end)
{
	return number_at(plan->code, end - 4, 3) == 0xc48348 ? end - 4 : end;
}

/* Yields the rule at `at`, and lowers `until` to where another may hold. */
static union rule rule_at(const struct plan *plan, uint64_t at, int32_t size, uint64_t *until)
{
	uint64_t epilogue = epilogue_before(plan, *until);
	union rule rule = by_size;

	if (at < plan->fp_saved)
		*until = MIN(*until, plan->fp_saved);
	for (size_t i = 0; i < plan->change_count; i++) {
		if (plan->changes[i].from > at) {
			*until = MIN(*until, plan->changes[i].from);
			break;
		}
		rule = plan->changes[i].rule;
	}
	if (rule.bits == by_frame_pointer.bits) {
		if (!size || at >= epilogue)
			rule = by_size;
		else
			*until = MIN(*until, epilogue);
	}
	return rule.bits == by_size.bits ? rule_by_size(plan, at, size) : rule;
}

void x86_64_add_go_rows(const struct go_table *table, const struct go_function *function,
                        struct table_builder *builder)
{
	uint64_t address = function->start;
	struct plan plan = {.table = table};
	struct go_values sizes;

	plan.code = elf_file_at(table->file, address, function->end - address);
	read_prologue(&plan, function);
	choose_plan(&plan, function);
	/* It is "returned to" at its first byte, and a walk looks at the byte before. */
	if (plan.changes[0].rule.kind == RULE_SIGNAL)
		table_builder_add(builder, address - 1, plan.changes[0].rule);
	table_builder_add(builder, address, unsupported);
	for (sizes = go_values(table, function, function->frame_sizes); go_values_next(&sizes);) {
		for (uint64_t at = sizes.start - address, until; at < sizes.end - address;
		     at = until) {
			until = sizes.end - address;
			table_builder_add(builder, address + at,
			                  rule_at(&plan, at, sizes.value, &until));
		}
	}
}
