#include "base/cleanup.h"
#include "base/macros.h"
#include "symbols/x86_64/x86_64.h"

#define ACCEPT(code, bytes) accept(code, bytes, sizeof(bytes) - 1)

struct path {
	struct frame_state state; /* its depths count from where the search began */
	int64_t offset, most_popped;
};

struct search {
	bool was_reached[FRAMELESS_MAX_BYTES];
	struct path paths[FRAMELESS_MAX_BYTES];
	size_t path_count;
};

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
		*ret_offset = (int64_t)(int8_t)cursor_fixed(&code, 1);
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

static void add_path(struct search *search, struct path path, int64_t distance)
{
	path.offset += distance;
	if (path.offset >= 0 && path.offset < FRAMELESS_MAX_BYTES &&
	    !TAKE(search->was_reached[path.offset], true))
		search->paths[search->path_count++] = path;
}

/* Runs one instruction. Returns whether that settles it. */
static bool step(struct search *search, struct cursor code, struct path path, int *ret)
{
	int64_t popped = -(int64_t)path.state.sp_depth, offset;
	struct effect effect;

	(void)cursor_take(&code, path.offset);
	path.most_popped = MAX(path.most_popped, popped);
	if (sets_frame_pointer(code, &offset)) {
		*ret = word_at(popped + offset + 8, path.most_popped);
		return true;
	}
	effect = x86_64_effect(code, &path.state);
	if (effect.flow == FLOW_RETURN || is_dispatch(code)) {
		*ret = word_at(popped, path.most_popped);
		return true;
	}
	if (effect.flow == FLOW_JUMP || effect.flow == FLOW_BRANCH)
		add_path(search, path, effect.distance);
	if (effect.flow == FLOW_ON || effect.flow == FLOW_PADDING || effect.flow == FLOW_BRANCH)
		add_path(search, path, effect.length);
	return effect.flow == FLOW_CALL || path.state.fp_slot == SLOT_LOST ||
	       path.state.sp_depth == DEPTH_UNKNOWN;
}

/* Any one path will do, since all agree about the stack. */
int x86_64_find_return(struct cursor code)
{
	struct search search = {0};
	int word = FRAMELESS_NO;

	if (read_addition(code) > 0)
		return FRAMELESS_UNSOUND;
	add_path(&search, (struct path){.state = FRAME_STATE_AT_DEPTH(0)}, 0);
	while (search.path_count && !step(&search, code, search.paths[--search.path_count], &word))
		;
	return word;
}
