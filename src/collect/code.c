#include "collect/code.h"

static void name_nameless(struct code_source *source, uint64_t address, struct code_names *names)
{
	(void)address;
	names->frames[0].frame.name = source == &anonymous_code ? "[jit]" : "[unknown]";
	names->frames[0].frame.kind = FRAME_UNNAMED;
}

static const struct code_source_ops nameless_ops = {.name = name_nameless};

struct code_source anonymous_code = {.ops = &nameless_ops};
struct code_source unknown_code = {.ops = &nameless_ops};
