/* Makes a frame of what a JIT calls its code, so that a function has one name in every tier. */
#pragma once

#include "profile/frame.h"
#include "symbols/jit_table.h"

struct jit_name_room {
	char text[JIT_MAX_NAME + 1];
	char made[256];
};

/* The frame's strings lie in `room`. */
struct frame jit_name_frame(const char *announced, struct jit_name_room *room);
