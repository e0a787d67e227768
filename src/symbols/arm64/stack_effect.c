/*
 * Only sp, x29 and x30 matter to a frame, and the instruction set is regular: a few bits give the
 * class, and each class has its destination in a fixed place. So this needs no full decoder.
 */
#include "base/cleanup.h"
#include "symbols/arm64/arm64.h"

enum {
	X_FP = 29,
	X_LR = 30,
	X_SP = 31, /* or the zero register, by the instruction */
};

static uint32_t field(uint32_t word, unsigned lowest, unsigned width)
{
	return word >> lowest & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
	return (int32_t)(word << (32 - lowest - width)) >> (32 - width);
}

static int32_t depth_of(const struct frame_state *state, unsigned reg)
{
	if (reg == X_SP)
		return state->sp_depth;
	return reg == X_FP ? state->fp_depth : DEPTH_UNKNOWN;
}

static int16_t *slot_of(struct frame_state *state, unsigned reg)
{
	if (reg == X_FP)
		return &state->fp_slot;
	return reg == X_LR ? &state->ra_slot : NULL;
}

static int16_t slot_at(int32_t depth)
{
	return (int16_t)(depth > 0 && depth % 8 == 0 && depth <= -8 * INT16_MIN ? -depth / 8
	                                                                        : SLOT_LOST);
}

static void overwrite(struct frame_state *state, unsigned reg)
{
	int16_t *slot = slot_of(state, reg);

	if (reg == X_FP)
		state->fp_depth = DEPTH_UNKNOWN;
	if (slot && *slot == SLOT_UNCHANGED) {
		*slot = SLOT_LOST;
		state->is_outermost |= reg == X_LR;
	}
}

/* For the instructions in which register 31 is sp. */
static void set_depth(struct frame_state *state, unsigned reg, int32_t depth)
{
	overwrite(state, reg);
	if (reg == X_SP)
		state->sp_depth = depth;
	/* Elsewhere than at its record it is just a pointer to a local. */
	if (reg == X_FP && state->fp_slot != SLOT_LOST && state->fp_slot == slot_at(depth))
		state->fp_depth = depth;
}

static void store(struct frame_state *state, unsigned reg, unsigned base, int32_t depth)
{
	int16_t *slot = slot_of(state, reg);

	if (slot && *slot == SLOT_UNCHANGED && (base == X_SP || depth != DEPTH_UNKNOWN))
		*slot = slot_at(depth);
}

static void load(struct frame_state *state, unsigned reg, int32_t depth)
{
	int16_t *slot = slot_of(state, reg);
	bool is_restored = slot && *slot != SLOT_LOST && *slot == slot_at(depth);

	overwrite(state, reg);
	if (is_restored)
		*slot = SLOT_UNCHANGED;
}

struct transfer {
	unsigned count;
	bool is_load, is_whole; /* of all 64 bits of general registers */
	bool writes_back, is_post_indexed;
	int64_t offset;
};

static struct transfer pair_transfer(uint32_t word)
{
	unsigned size = field(word, 30, 2), mode = field(word, 23, 2);
	bool is_vector = field(word, 26, 1), is_load = field(word, 22, 1);
	bool is_tagging = !is_vector && size == 1 && !is_load;
	int64_t scale = is_vector ? 4 << size : is_tagging ? 16 : 4 << (size >> 1);

	return (struct transfer){.count = is_vector ? 0 : 2,
	                         .is_load = is_load,
	                         .is_whole = size == 2,
	                         .writes_back = mode & 1,
	                         .is_post_indexed = mode == 1,
	                         .offset = signed_field(word, 15, 7) * scale};
}

static struct transfer single_transfer(uint32_t word)
{
	unsigned size = field(word, 30, 2), opcode = field(word, 22, 2), mode = field(word, 10, 2);
	bool is_scaled = field(word, 24, 1), has_offset = is_scaled || !field(word, 21, 1);
	bool is_prefetch = size == 3 && opcode == 2;

	return (struct transfer){.count = !field(word, 26, 1) && !is_prefetch,
	                         .is_load = opcode != 0,
	                         .is_whole = size == 3 && has_offset,
	                         .writes_back = !is_scaled && has_offset && (mode & 1),
	                         .is_post_indexed = !is_scaled && mode == 1,
	                         .offset = is_scaled ? (int64_t)field(word, 10, 12) << size
	                                             : signed_field(word, 12, 9)};
}

static void apply_transfer(struct frame_state *state, uint32_t word, struct transfer transfer)
{
	unsigned base = field(word, 5, 5), registers[] = {field(word, 0, 5), field(word, 10, 5)};
	int32_t moved = deeper(depth_of(state, base), -transfer.offset);
	int32_t depth = transfer.is_post_indexed ? depth_of(state, base) : moved;

	for (unsigned i = 0; i < transfer.count; i++, depth = deeper(depth, -8)) {
		if (transfer.is_load)
			load(state, registers[i], transfer.is_whole ? depth : DEPTH_UNKNOWN);
		else if (transfer.is_whole)
			store(state, registers[i], base, depth);
	}
	if (transfer.writes_back)
		set_depth(state, base, moved);
}

static void apply_memory(struct frame_state *state, uint32_t word)
{
	bool moves_vectors = (word & 0xbe800000) == 0x0c800000;
	bool moves_tags = (word & 0xff200400) == 0xd9200400;

	if (field(word, 28, 2) == 2)
		apply_transfer(state, word, pair_transfer(word));
	else if (field(word, 28, 2) == 3)
		apply_transfer(state, word, single_transfer(word));
	else if (moves_vectors || moves_tags)
		set_depth(state, field(word, 5, 5), DEPTH_UNKNOWN);
	else if ((word & 0xbf000000) == 0x18000000) /* a literal */
		overwrite(state, field(word, 0, 5));
}

static void apply_arithmetic(struct frame_state *state, uint32_t word)
{
	unsigned to = field(word, 0, 5);
	int64_t amount = (int64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
	bool is_logical = field(word, 23, 6) == 0x24 && field(word, 29, 2) != 3;
	bool is_other_sum = (word & 0x3f000000) == 0x11000000 || (word & 0x3fe00000) == 0x0b200000;
	bool is_signing = (word & 0xffff8000) == 0xdac10000;

	if ((word & 0xbf800000) == 0x91000000)
		set_depth(state, to,
		          deeper(depth_of(state, field(word, 5, 5)),
		                 field(word, 30, 1) ? amount : -amount));
	else if (is_logical || is_other_sum)
		set_depth(state, to, DEPTH_UNKNOWN);
	else if (!is_signing)
		overwrite(state, to);
}

/* br, blr and ret, with or without authentication. */
static enum flow apply_register_branch(struct frame_state *state, uint32_t word)
{
	unsigned target = field(word, 5, 5);

	switch (field(word, 21, 3)) {
	case 0:
		return FLOW_INDIRECT_JUMP;
	case 1:
		overwrite(state, X_LR);
		return FLOW_CALL;
	case 2:
		if (target != X_LR && !field(word, 11, 1))
			return FLOW_INDIRECT_JUMP;
		return state->ra_slot < 0 ? FLOW_INVALID : FLOW_RETURN;
	default:
		return FLOW_INVALID;
	}
}

static enum flow apply_control(struct frame_state *state, uint32_t word, int64_t *ret_distance)
{
	if ((word & 0x7c000000) == 0x14000000) {
		*ret_distance = 4 * signed_field(word, 0, 26);
		if (!field(word, 31, 1))
			return FLOW_JUMP;
		overwrite(state, X_LR);
		return FLOW_CALL;
	}
	if ((word & 0x7e000000) == 0x36000000) {
		*ret_distance = 4 * signed_field(word, 5, 14);
		return FLOW_BRANCH;
	}
	if ((word & 0x7e000000) == 0x34000000 || (word & 0xff000000) == 0x54000000) {
		*ret_distance = 4 * signed_field(word, 5, 19);
		return FLOW_BRANCH;
	}
	if ((word & 0xfe000000) == 0xd6000000)
		return apply_register_branch(state, word);
	if ((word & 0xff000000) == 0xd4000000)
		return (word & 0xffe0001f) == ARM64_SVC ? FLOW_ON : FLOW_STOP;
	if ((word & 0xffc00000) != 0xd5000000)
		return FLOW_INVALID;
	if (field(word, 21, 1)) /* mrs */
		overwrite(state, field(word, 0, 5));
	return word == ARM64_NOP ? FLOW_PADDING : FLOW_ON;
}

/* paciasp, pacibsp, or stp x29, x30, [sp, -N]! */
static bool begins_function(uint32_t word)
{
	return (word & ~0x40U) == 0xd503233f || (word & 0xffc07fff) == 0xa9807bfd;
}

struct effect arm64_effect(struct cursor code, struct frame_state *state)
{
	uint32_t word = cursor_fixed(&code, 4), class = field(word, 25, 4);
	const uint32_t pop_x1_and_x0 = 0xa8c103e1;
	bool stores_record = (word & 0xffc07fff) == 0xa9007bfd;
	struct effect effect = {FLOW_ON, 4, 0};

	/* The child of musl's clone begins by taking its function off a stack that is empty. */
	state->is_outermost |= word == pop_x1_and_x0 && state->sp_depth == 0;
	if (code.failed || class == 1 || class == 3 || (state->ra_slot < 0 && stores_record))
		effect.flow = FLOW_INVALID;
	else if (state->ra_slot < 0 && begins_function(word))
		effect.flow = FLOW_NEXT_FUNCTION;
	else if (class == 0 && !field(word, 31, 1))
		effect.flow = word >> 16 ? FLOW_INVALID : FLOW_STOP;
	else if ((class & 0xe) == 0xa)
		effect.flow = apply_control(state, word, &effect.distance);
	else if ((class & 0xe) == 8 || (class & 7) == 5)
		apply_arithmetic(state, word);
	else if ((class & 5) == 4)
		apply_memory(state, word);
	else if ((word & 0xffa0f000) == 0x04205000) /* by the length of a vector */
		set_depth(state, field(word, 0, 5), DEPTH_UNKNOWN);
	return effect;
}

union rule arm64_rule_of_state(const struct frame_state *state)
{
	bool by_fp = state->fp_depth != DEPTH_UNKNOWN;
	int32_t depth = by_fp ? state->fp_depth : state->sp_depth;

	if (state->is_outermost)
		return (union rule){.kind = RULE_ENTRY};
	if (depth < 0 || state->ra_slot == SLOT_LOST)
		return (union rule){.kind = RULE_NONE};
	return arm64_rule(by_fp ? REG_FP : REG_SP, depth, state->fp_slot, state->ra_slot);
}

/*
 * A path that returns, or that sets x29, before it changes x29 or x30 shows that both are still, or
 * again, the caller's. Any one path will do, since all agree.
 */
int arm64_find_return(struct cursor code)
{
	bool was_reached[FRAMELESS_MAX_BYTES / 4] = {true};
	int64_t paths[FRAMELESS_MAX_BYTES / 4] = {0};

	for (size_t count = 1; count;) {
		int64_t at = paths[--count], next[2] = {-1, -1};
		/* Deep enough for any store to count as saving. */
		struct frame_state state = FRAME_STATE_AT_DEPTH(64 * KIB);
		struct cursor rest = code;
		struct effect effect;

		(void)cursor_take(&rest, at);
		effect = arm64_effect(rest, &state);
		if (effect.flow == FLOW_RETURN || arm64_sets_frame_pointer(arm64_word(code, at)))
			return 0;
		if (state.is_outermost || state.fp_slot == SLOT_LOST)
			return FRAMELESS_NO;
		if (effect.flow == FLOW_JUMP || effect.flow == FLOW_BRANCH)
			next[0] = at + effect.distance;
		if (effect.flow == FLOW_ON || effect.flow == FLOW_PADDING ||
		    effect.flow == FLOW_BRANCH)
			next[1] = at + 4;
		for (size_t i = 0; i < COUNT_OF(next); i++)
			if (next[i] >= 0 && next[i] < FRAMELESS_MAX_BYTES &&
			    !TAKE(was_reached[next[i] / 4], true))
				paths[count++] = next[i];
	}
	return FRAMELESS_NO;
}
