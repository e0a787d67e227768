#include "symbols/instruction.h"

#ifdef __aarch64__

static int64_t word_distance(uint32_t word, int shift, int bits)
{
	return (int64_t)((int32_t)(word >> shift << (32 - bits)) >> (32 - bits)) * 4;
}

struct instruction instruction_decode(struct cursor code)
{
	uint32_t word = cursor_fixed(&code, 4);
	struct instruction found = {INSTRUCTION_BRANCH, 4, true, false, 0};
	bool is_system = (word & 0xfe000000) == 0xd4000000;
	bool is_exclusive = (word & 0x3f000000) == 0x08000000;
	/* The kernel cannot simulate the forms that authenticate their target. */
	bool is_signed = (word & 0xfe000800) == 0xd6000800;

	if (code.failed)
		found.kind = INSTRUCTION_INVALID;
	else if ((word & 0xfc000000) == 0x14000000)
		found.distance = word_distance(word, 0, 26);
	else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		found.distance = word_distance(word, 5, 19);
	else if ((word & 0x7e000000) == 0x36000000)
		found.distance = word_distance(word, 5, 14);
	else if ((word & 0xfffff000) == 0xd65f0000)
		found.kind = INSTRUCTION_RETURN;
	else if ((word & 0xfefff000) == 0xd61f0000)
		found.kind = INSTRUCTION_INDIRECT_JUMP;
	else if ((word & 0xffffff3f) == 0xd503241f)
		found.kind = INSTRUCTION_MARKER;
	else
		found.kind = INSTRUCTION_PLAIN;
	found.can_pass = found.kind == INSTRUCTION_MARKER;
	/* Of the system instructions, it steps over hints. */
	found.can_probe = (!is_system || (word & 0xfffff01f) == 0xd503201f) && !is_exclusive &&
	                  !is_signed && word >> 16;
	return found;
}

/* BL, and BLR with or without authentication. */
bool instruction_is_call(struct cursor code)
{
	uint32_t word = cursor_fixed(&code, 4);

	return !code.failed && !cursor_left(&code) &&
	       ((word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000);
}

#else

#include <Zydis/Zydis.h>

static enum instruction_kind kind_of(const ZydisDecodedInstruction *decoded)
{
	if (decoded->mnemonic == ZYDIS_MNEMONIC_ENDBR64)
		return INSTRUCTION_MARKER;
	if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return INSTRUCTION_INVALID;
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_IO:
	case ZYDIS_CATEGORY_IOSTRINGOP:
		return INSTRUCTION_INVALID;
	case ZYDIS_CATEGORY_RET:
		return decoded->opcode == 0xc3 ? INSTRUCTION_RETURN : INSTRUCTION_INVALID;
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
		if (decoded->raw.imm[0].is_relative)
			return INSTRUCTION_BRANCH;
		return decoded->mnemonic == ZYDIS_MNEMONIC_JMP ? INSTRUCTION_INDIRECT_JUMP
		                                               : INSTRUCTION_PLAIN;
	default:
		return INSTRUCTION_PLAIN;
	}
}

/* The kernel refuses these, but for vector instructions, some of which it takes for branches. */
static bool can_probe(const ZydisDecodedInstruction *decoded)
{
	for (size_t i = 0; i < decoded->raw.prefix_count; i++) {
		uint8_t prefix = decoded->raw.prefixes[i].value;

		if (prefix == 0xf0 || (prefix & 0xe7) == 0x26 ||
		    (prefix == 0x66 && decoded->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE))
			return false;
	}
	return decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
	       decoded->meta.category != ZYDIS_CATEGORY_INTERRUPT &&
	       decoded->meta.category != ZYDIS_CATEGORY_SYSTEM &&
	       decoded->mnemonic != ZYDIS_MNEMONIC_UD2 && decoded->mnemonic != ZYDIS_MNEMONIC_CLI &&
	       decoded->mnemonic != ZYDIS_MNEMONIC_STI;
}

static bool can_pass(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands)
{
	for (size_t i = 0; i < decoded->operand_count; i++) {
		ZydisRegister whole;

		if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
		                                         operands[i].reg.value);
		if (operands[i].reg.value == ZYDIS_REGISTER_RIP ||
		    (whole != ZYDIS_REGISTER_RAX &&
		     ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64))
			return false;
	}
	return true;
}

struct instruction instruction_decode(struct cursor code)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	(void)ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!cursor_left(&code) ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.at, cursor_left(&code), &decoded,
	                                         operands)))
		return (struct instruction){.kind = INSTRUCTION_INVALID};
	return (struct instruction){
		kind_of(&decoded), decoded.length, can_probe(&decoded),
		can_pass(&decoded, operands),
		decoded.raw.imm[0].is_relative ? decoded.length + decoded.raw.imm[0].value.s : 0};
}

bool instruction_is_call(struct cursor code)
{
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	(void)ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code.at,
	                                                  cursor_left(&code), &decoded)) &&
	       decoded.mnemonic == ZYDIS_MNEMONIC_CALL && decoded.length == cursor_left(&code);
}

#endif
