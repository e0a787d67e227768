#include "symbols/x86_64/x86_64.h"

#include <Zydis/Zydis.h>

static ZydisRegister whole_register(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return ZYDIS_REGISTER_NONE;
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
}

static int16_t *slot_of(struct frame_state *state, ZydisRegister reg)
{
	if (reg == ZYDIS_REGISTER_RBP)
		return &state->fp_slot;
	return reg == ZYDIS_REGISTER_RBX ? &state->bx_slot : NULL;
}

static int16_t slot_at(int32_t depth)
{
	return depth > 0 && depth % 8 == 0 && depth <= -8 * INT8_MIN ? (int16_t)(-depth / 8)
	                                                             : SLOT_LOST;
}

static void overwrite(struct frame_state *state, ZydisRegister reg)
{
	int16_t *slot = slot_of(state, reg);

	if (reg == ZYDIS_REGISTER_RSP)
		state->sp_depth = DEPTH_UNKNOWN;
	if (reg == ZYDIS_REGISTER_RBP)
		state->fp_depth = DEPTH_UNKNOWN;
	if (slot && *slot == SLOT_UNCHANGED)
		*slot = SLOT_LOST;
}

static void push(struct frame_state *state, ZydisRegister reg)
{
	int16_t *slot = slot_of(state, reg);

	state->sp_depth = deeper(state->sp_depth, 8);
	if (slot && *slot == SLOT_UNCHANGED && slot_at(state->sp_depth) != SLOT_LOST)
		*slot = slot_at(state->sp_depth);
}

static void pop(struct frame_state *state, ZydisRegister reg)
{
	int16_t *slot = slot_of(state, reg);

	overwrite(state, reg);
	if (slot && *slot != SLOT_LOST && *slot == slot_at(state->sp_depth))
		*slot = SLOT_UNCHANGED;
	state->sp_depth = deeper(state->sp_depth, -8);
}

static int32_t depth_of(const struct frame_state *state, ZydisRegister reg)
{
	if (reg == ZYDIS_REGISTER_RSP)
		return state->sp_depth;
	return reg == ZYDIS_REGISTER_RBP ? state->fp_depth : DEPTH_UNKNOWN;
}

/* The depth that a mov, lea, add or sub gives its destination, if it is a known one. */
static int32_t resulting_depth(const struct frame_state *state, ZydisMnemonic mnemonic,
                               const ZydisDecodedOperand *to, const ZydisDecodedOperand *from)
{
	if (mnemonic == ZYDIS_MNEMONIC_MOV && from->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return depth_of(state, from->reg.value);
	if (mnemonic == ZYDIS_MNEMONIC_LEA && from->mem.index == ZYDIS_REGISTER_NONE)
		return deeper(depth_of(state, from->mem.base), -from->mem.disp.value);
	if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
	    from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return deeper(depth_of(state, to->reg.value), mnemonic == ZYDIS_MNEMONIC_SUB
		                                                      ? from->imm.value.s
		                                                      : -from->imm.value.s);
	return DEPTH_UNKNOWN;
}

static void apply_writes(struct frame_state *state, const ZydisDecodedInstruction *instruction,
                         const ZydisDecodedOperand *operands)
{
	bool has_two = instruction->operand_count_visible == 2;
	ZydisRegister to = has_two ? whole_register(&operands[0]) : ZYDIS_REGISTER_NONE;
	int32_t depth = DEPTH_UNKNOWN;

	if (to != ZYDIS_REGISTER_NONE && to == operands[0].reg.value)
		depth = resulting_depth(state, instruction->mnemonic, &operands[0], &operands[1]);
	if (to == ZYDIS_REGISTER_RBP && state->fp_slot == SLOT_UNCHANGED &&
	    instruction->mnemonic == ZYDIS_MNEMONIC_XOR && whole_register(&operands[1]) == to)
		state->is_outermost = true;
	for (size_t i = 0; i < instruction->operand_count; i++)
		if (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			overwrite(state, whole_register(&operands[i]));
	if (to == ZYDIS_REGISTER_RSP && depth != DEPTH_UNKNOWN)
		state->sp_depth = depth;
	/* Elsewhere in the frame it is just a pointer to a local, and may differ from path to path.
	 */
	if (to == ZYDIS_REGISTER_RBP && depth != DEPTH_UNKNOWN && state->fp_slot != SLOT_LOST &&
	    slot_at(depth) == state->fp_slot)
		state->fp_depth = depth;
}

static enum flow apply(struct frame_state *state, const ZydisDecodedInstruction *instruction,
                       const ZydisDecodedOperand *operands)
{
	bool is_direct = operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		return FLOW_PADDING;
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
		return FLOW_STOP;
	case ZYDIS_MNEMONIC_CALL:
		return FLOW_CALL;
	case ZYDIS_MNEMONIC_RET:
		return FLOW_RETURN;
	case ZYDIS_MNEMONIC_JMP:
		return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		push(state, instruction->operand_count_visible ? whole_register(&operands[0])
		                                               : ZYDIS_REGISTER_NONE);
		return instruction->operand_width == 64 ? FLOW_ON : FLOW_INVALID;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		pop(state, instruction->operand_count_visible ? whole_register(&operands[0])
		                                              : ZYDIS_REGISTER_NONE);
		return instruction->operand_width == 64 ? FLOW_ON : FLOW_INVALID;
	case ZYDIS_MNEMONIC_LEAVE:
		state->sp_depth = state->fp_depth;
		pop(state, ZYDIS_REGISTER_RBP);
		return FLOW_ON;
	default:
		apply_writes(state, instruction, operands);
		return instruction->meta.category == ZYDIS_CATEGORY_COND_BR && is_direct
		               ? FLOW_BRANCH
		               : FLOW_ON;
	}
}

struct effect x86_64_effect(struct cursor code, struct frame_state *state)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction instruction;
	struct effect effect = {FLOW_INVALID, 1, 0};
	ZydisDecoder decoder;

	(void)ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!cursor_left(&code) ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.at, cursor_left(&code),
	                                         &instruction, operands)))
		return effect;
	effect.length = instruction.length;
	effect.flow = apply(state, &instruction, operands);
	if (operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[0].imm.is_relative)
		effect.distance = instruction.length + operands[0].imm.value.s;
	return effect;
}

union rule x86_64_rule_of_state(const struct frame_state *state)
{
	union rule rule = {.kind = RULE_CFA,
	                   .base = REG_SP,
	                   .offset = state->sp_depth,
	                   .fp_slot = (int8_t)state->fp_slot,
	                   .bx_slot = (int8_t)state->bx_slot};

	if (state->is_outermost)
		return (union rule){.kind = RULE_ENTRY};
	/* Preferred, since some calling conventions have the callee move the stack pointer. */
	if (state->fp_depth != DEPTH_UNKNOWN) {
		rule.base = REG_FP;
		rule.offset = state->fp_depth;
	}
	return rule.offset >= 8 ? rule : (union rule){.kind = RULE_NONE};
}
