#include "symbols/jit_name.h"

#include <stdio.h>

#include "base/text.h"

/* V8 writes "JS:*name /path/file.js:LINE:COLUMN"; the marks after the colon tell the tier. */
static char *skip_v8_prefix(char *text)
{
	static const char *const kinds[] = {
		"JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:"};

	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		if (text_starts_with(text, kinds[i])) {
			text += strlen(kinds[i]);
			return text + strspn(text, "~^+*'?");
		}
	}
	return NULL;
}

static bool cut_number(char *text, uint32_t *ret)
{
	char *colon = strrchr(text, ':');
	int64_t number;

	if (!colon || !text_to_number(colon + 1, 0, INT32_MAX, &number))
		return false;
	*colon = '\0';
	*ret = number;
	return true;
}

/* Both the name and the path may hold spaces. */
static char *find_space_before_path(char *text)
{
	return strstr(text, " file://") ?: strstr(text, " /") ?: strrchr(text, ' ');
}

static void split_v8(char *text, struct jit_name_room *room, struct frame *frame)
{
	char *space = find_space_before_path(text);

	frame->name = *text ? text : "(anonymous)";
	if (!space || !cut_number(space, &frame->line))
		return;
	(void)cut_number(space, &frame->line);
	*space = '\0';
	frame->file = space + 1 + (text_starts_with(space + 1, "file://") ? strlen("file://") : 0);
	if (*text)
		return;
	(void)snprintf(room->made, sizeof(room->made), "(anonymous %.200s:%u)",
	               text_basename(frame->file), frame->line);
	frame->name = room->made;
}

/* .NET writes "void [App] Shop::Price(int32)[OptimizedTier1]". */
static void cut_dotnet_tier(char *text)
{
	static const char *const tiers[] = {")[Optimized",    ")[QuickJitted", ")[MinOptJitted",
	                                    ")[Instrumented", ")[PreJIT",      ")[ReadyToRun",
	                                    ")[Tier"};
	char *close = strrchr(text, ')');

	for (size_t i = 0; close && i < COUNT_OF(tiers); i++)
		if (text_starts_with(close, tiers[i]))
			close[1] = '\0';
}

struct frame jit_name_frame(const char *announced, struct jit_name_room *room)
{
	struct frame frame = {.name = room->text, .kind = FRAME_JIT};
	char *function;

	text_copy(room->text, sizeof(room->text), announced);
	function = skip_v8_prefix(room->text);
	if (function)
		split_v8(function, room, &frame);
	else
		cut_dotnet_tier(room->text);
	return frame;
}
