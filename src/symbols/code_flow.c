#include "symbols/code_flow.h"

#define FUNCTION_ALIGNMENT 16
#define MAX_JUMP_DISTANCE (32 * 1024LL)
#define MAX_SWITCH_DISTANCE (16 * KIB)

struct attempt {
	bool is_guess, is_function;
	bool padding_ends_calls; /* take a call that padding follows for one that never returns */
	bool was_confirmed;      /* by a return, an aligned call, or by meeting known code */
	size_t first_step;
};

static size_t size_of(const struct code_flow *flow)
{
	return cursor_left(&flow->code.bytes);
}

int code_flow_init(struct code_flow *flow, const struct architecture *architecture,
                   struct elf_region code, uint64_t *budget)
{
	*flow = (struct code_flow){.architecture = architecture, .code = code, .budget = budget};
	flow->step_at = calloc(size_of(flow) + 1, sizeof(*flow->step_at));
	flow->is_start = calloc(size_of(flow) + 1, 1);
	return flow->step_at && flow->is_start ? 0 : -ENOMEM;
}

void code_flow_mark_start(struct code_flow *flow, uint64_t address)
{
	if (address - flow->code.address < size_of(flow))
		flow->is_start[address - flow->code.address] = true;
}

static struct effect decode(struct code_flow *flow, uint64_t offset, struct frame_state *state)
{
	struct cursor code = flow->code.bytes;

	(void)cursor_take(&code, *flow->budget ? offset : UINT64_MAX);
	*flow->budget -= *flow->budget > 0;
	return flow->architecture->effect(code, state);
}

static bool is_padding(struct code_flow *flow, uint64_t offset)
{
	struct frame_state unused = flow->architecture->at_entry;
	enum flow kind = decode(flow, offset, &unused).flow;

	return kind == FLOW_PADDING || kind == FLOW_STOP;
}

/* Where paths differ in what they saved, neither is relied on. */
static bool meet(const struct code_flow *flow, struct flow_step *known,
                 const struct frame_state *state)
{
	struct frame_state *before = &known->before;

	known->is_doubtful = false;
	if (before->is_outermost || state->is_outermost)
		return true;
	if (before->fp_depth != state->fp_depth ||
	    (state->fp_depth == DEPTH_UNKNOWN && before->sp_depth != state->sp_depth))
		return false;
	if (flow->architecture->has_link_register && before->ra_slot != state->ra_slot)
		return false;
	if (before->bx_slot != state->bx_slot)
		before->bx_slot = SLOT_LOST;
	return before->fp_slot == state->fp_slot;
}

static bool is_plausible(const struct code_flow *flow, const struct attempt *attempt,
                         enum flow kind, const struct frame_state *state)
{
	int32_t empty = flow->architecture->at_entry.sp_depth;

	if (kind == FLOW_INVALID)
		return false;
	if (state->is_outermost)
		return kind != FLOW_RETURN;
	if (kind == FLOW_RETURN)
		return state->sp_depth == empty ||
		       (state->sp_depth == DEPTH_UNKNOWN && !attempt->is_guess);
	if (state->sp_depth == DEPTH_UNKNOWN)
		return true;
	return state->sp_depth >= empty &&
	       !(attempt->is_guess && kind == FLOW_CALL && state->sp_depth % FUNCTION_ALIGNMENT);
}

/* Follows one path until it ends or forks off at a call. Returns whether all was consistent. */
static bool follow(struct code_flow *flow, struct attempt *attempt, struct flow_edge at,
                   bool after_call)
{
	for (size_t padding = 0;;) {
		struct flow_step step = {.before = at.state, .offset = at.offset};
		struct effect effect;

		/* What leaves for another function is a tail call. */
		if (at.offset >= size_of(flow) ||
		    (flow->is_start[at.offset] && flow->steps.count > attempt->first_step))
			return true;
		if (flow->step_at[at.offset]) {
			attempt->was_confirmed |= flow->step_at[at.offset] <= attempt->first_step &&
			                          !at.state.is_outermost;
			return meet(flow, &flow->steps.items[flow->step_at[at.offset] - 1],
			            &at.state);
		}
		effect = decode(flow, at.offset, &at.state);
		if (effect.flow == FLOW_NEXT_FUNCTION)
			return true;
		step.length = effect.length;
		step.is_doubtful = after_call && padding && effect.flow != FLOW_PADDING;
		after_call &= effect.flow == FLOW_PADDING;
		padding += effect.flow == FLOW_PADDING;
		/* So far away lie the cold parts of many functions, one running into the next. */
		if (llabs(effect.distance) > MAX_JUMP_DISTANCE)
			effect.distance = -(int64_t)at.offset - 1;
		if (!is_plausible(flow, attempt, effect.flow, &at.state) ||
		    ARRAY_PUSH(flow->steps, step) < 0)
			return false;
		flow->step_at[at.offset] = flow->steps.count;
		if (effect.flow == FLOW_BRANCH &&
		    ARRAY_PUSH(flow->edges,
		               (struct flow_edge){at.state, at.offset + effect.distance}) < 0)
			return false;
		at.offset += effect.flow == FLOW_JUMP ? effect.distance : effect.length;
		/* In mid-function the stack is aligned already, so there this call would not be. */
		attempt->was_confirmed |=
			effect.flow == FLOW_RETURN ||
			(effect.flow == FLOW_CALL && attempt->is_function &&
		         !at.state.is_outermost && at.state.sp_depth != DEPTH_UNKNOWN);
		if (effect.flow == FLOW_CALL)
			return ARRAY_PUSH(flow->after_calls, at) == 0;
		if (effect.flow == FLOW_INDIRECT_JUMP)
			return ARRAY_PUSH(flow->switches, at) == 0;
		if (effect.flow == FLOW_RETURN || effect.flow == FLOW_STOP)
			return true;
	}
}

static bool try_from(struct code_flow *flow, struct attempt attempt, struct flow_edge start)
{
	size_t switches = flow->switches.count;
	bool consistent;

	attempt.first_step = flow->steps.count;
	flow->edges.count = flow->after_calls.count = 0;
	consistent = follow(flow, &attempt, start, false);
	/* A call may never return, so what follows one is believed only if nothing else leads
	 * there. */
	while (consistent && flow->edges.count + flow->after_calls.count) {
		bool after_call = !flow->edges.count;
		struct flow_edge edge = after_call
		                                ? flow->after_calls.items[--flow->after_calls.count]
		                                : flow->edges.items[--flow->edges.count];

		if (!after_call || !(flow->step_at[edge.offset] ||
		                     (attempt.padding_ends_calls && is_padding(flow, edge.offset))))
			consistent = follow(flow, &attempt, edge, after_call);
	}
	for (size_t i = attempt.first_step; i < flow->steps.count; i++)
		consistent &= !flow->steps.items[i].is_doubtful;
	if (consistent && (attempt.was_confirmed || !attempt.is_guess))
		return true;
	while (flow->steps.count > attempt.first_step)
		flow->step_at[flow->steps.items[--flow->steps.count].offset] = 0;
	flow->switches.count = switches;
	return false;
}

static bool try_both_ways(struct code_flow *flow, struct attempt attempt, struct flow_edge start)
{
	if (try_from(flow, attempt, start))
		return true;
	attempt.padding_ends_calls = true;
	return try_from(flow, attempt, start);
}

static void guess_at(struct code_flow *flow, uint64_t offset, const struct flow_edge *last_switch)
{
	if (last_switch && offset - last_switch->offset < MAX_SWITCH_DISTANCE &&
	    try_both_ways(flow, (struct attempt){.is_guess = true},
	                  (struct flow_edge){last_switch->state, offset}))
		return;
	flow->is_start[offset] =
		!flow->is_one_function &&
		try_both_ways(flow, (struct attempt){.is_guess = true, .is_function = true},
	                      (struct flow_edge){flow->architecture->at_entry, offset});
}

/* The indirect jump that lies closest before `offset`, among the latest. */
static const struct flow_edge *switch_before(const struct code_flow *flow, uint64_t offset,
                                             struct flow_edge *copy)
{
	enum {
		CONSIDERED = 16
	};
	const struct flow_edge *found = NULL;

	for (size_t i = flow->switches.count; i-- > 0 && flow->switches.count - i <= CONSIDERED;)
		if (flow->switches.items[i].offset <= offset &&
		    (!found || flow->switches.items[i].offset > found->offset))
			found = &flow->switches.items[i];
	if (found)
		*copy = *found;
	return found ? copy : NULL;
}

/* Goes through the code in order, and guesses only right after an instruction that ends a path. */
static void run_in_order(struct code_flow *flow)
{
	bool may_begin = true;

	for (uint64_t offset = 0; offset < size_of(flow) && *flow->budget;) {
		struct frame_state unused = flow->architecture->at_entry;
		struct flow_edge last_switch;
		struct effect effect;

		if (flow->is_start[offset]) {
			flow->switches.count = 0;
			(void)try_both_ways(
				flow, (struct attempt){0},
				(struct flow_edge){flow->architecture->at_entry, offset});
		} else if (may_begin && !flow->step_at[offset] && !is_padding(flow, offset)) {
			guess_at(flow, offset, switch_before(flow, offset, &last_switch));
		}
		if (flow->step_at[offset]) {
			offset += flow->steps.items[flow->step_at[offset] - 1].length;
			may_begin = true;
			continue;
		}
		effect = decode(flow, offset, &unused);
		if (effect.flow != FLOW_PADDING)
			may_begin = effect.flow >= FLOW_JUMP;
		/* Data among the code can make one instruction seem to cover the start of a
		 * function. */
		for (offset++; --effect.length && offset < size_of(flow) &&
		               !flow->is_start[offset] && !flow->step_at[offset];)
			offset++;
	}
}

void code_flow_run(struct code_flow *flow, uint64_t entry)
{
	struct flow_edge start = {flow->architecture->at_entry, entry - flow->code.address};

	/* Some linkers give a library an entry point that is just its first function. */
	if (start.offset < size_of(flow) &&
	    !try_from(flow, (struct attempt){.is_guess = true}, start)) {
		start.state.is_outermost = true;
		(void)try_both_ways(flow, (struct attempt){0}, start);
	}
	run_in_order(flow);
}

uint64_t code_flow_measure(const struct architecture *architecture, struct cursor code)
{
	int64_t size = 0, furthest_target = 0;
	struct effect effect;

	do {
		struct frame_state unused = architecture->at_entry;

		effect = architecture->effect(code, &unused);
		if (effect.flow == FLOW_BRANCH)
			furthest_target = MAX(furthest_target, size + effect.distance);
		size += effect.length;
	} while (cursor_take(&code, effect.length) &&
	         (effect.flow < FLOW_JUMP || size <= furthest_target));
	return size;
}

const struct flow_step *code_flow_step(const struct code_flow *flow, uint64_t address)
{
	uint64_t offset = address - flow->code.address;

	return offset < size_of(flow) && flow->step_at[offset]
	               ? &flow->steps.items[flow->step_at[offset] - 1]
	               : NULL;
}

void code_flow_release(struct code_flow *flow)
{
	free(flow->step_at);
	free(flow->is_start);
	free(flow->steps.items);
	free(flow->edges.items);
	free(flow->after_calls.items);
	free(flow->switches.items);
}
