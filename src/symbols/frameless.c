#include "symbols/frameless.h"

#include "base/macros.h"
#include "symbols/stack_effect.h"

#define MAX_INSTRUCTIONS 48

#define ACCEPT(code, bytes) accept(code, bytes, sizeof(bytes) - 1)

static bool accept(struct cursor *code, const char *bytes, size_t size)
{
	return cursor_left(code) >= size && memcmp(code->at, bytes, size) == 0 &&
	       cursor_take(code, size);
}

/* Reads `add rbp, N`, which is how HotSpot finishes a frame pointer. */
static int64_t read_addition(struct cursor code)
{
	if (ACCEPT(&code, "\x48\x83\xc5"))
		return (int8_t)cursor_fixed(&code, 1);
	return ACCEPT(&code, "\x48\x81\xc5") ? (int32_t)cursor_fixed(&code, 4) : 0;
}

/* Whether the code points rbp into the stack, and how far above rsp. */
static bool sets_frame_pointer(struct cursor code, int64_t *ret_offset)
{
	if (ACCEPT(&code, "\x48\x89\xe5") || ACCEPT(&code, "\x48\x8b\xec"))
		*ret_offset = read_addition(code);
	else if (ACCEPT(&code, "\x48\x8d\x6c\x24"))
		*ret_offset = (int8_t)cursor_fixed(&code, 1);
	else if (ACCEPT(&code, "\x48\x8d\xac\x24"))
		*ret_offset = (int32_t)cursor_fixed(&code, 4);
	else
		return false;
	return !code.failed;
}

/* HotSpot's vtable and itable stubs end by jumping to the entry of the method in rbx. */
static bool is_dispatch(struct cursor code)
{
	return ACCEPT(&code, "\xff\x63\x40") || ACCEPT(&code, "\xff\x63\x48");
}

/* A slot that the code has yet to fill, or fills anew, does not hold the address now. */
static int word_at(int64_t offset, int64_t most_popped)
{
	return offset >= most_popped && offset % 8 == 0 ? (int)(offset / 8) : FRAMELESS_NO;
}

/* Any one path will do, since all agree about the stack. This one takes no branch. */
int frameless_find_return(struct cursor code)
{
	struct frame_state state = {0, DEPTH_UNKNOWN, SLOT_UNCHANGED, SLOT_UNCHANGED, false};
	int64_t most_popped = 0, offset;

	if (read_addition(code) > 0)
		return FRAMELESS_UNSOUND;
	for (int i = 0; i < MAX_INSTRUCTIONS && state.sp_depth != DEPTH_UNKNOWN; i++) {
		int64_t popped = -(int64_t)state.sp_depth;
		struct effect effect;

		most_popped = MAX(most_popped, popped);
		if (sets_frame_pointer(code, &offset))
			return word_at(popped + offset + 8, most_popped);
		if (is_dispatch(code))
			return word_at(popped, most_popped);
		effect = stack_effect(code, &state);
		if (effect.flow == FLOW_RETURN)
			return word_at(popped, most_popped);
		if (state.fp_slot == SLOT_LOST)
			break;
		if (effect.flow == FLOW_JUMP)
			(void)cursor_take(&code, effect.distance);
		else if (effect.flow == FLOW_ON || effect.flow == FLOW_PADDING ||
		         effect.flow == FLOW_BRANCH)
			(void)cursor_take(&code, effect.length);
		else
			break;
	}
	return FRAMELESS_NO;
}
