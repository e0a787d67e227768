/*
 * Code that keeps frame pointers is still without a frame as it begins and as it ends, and stubs
 * never have one. Following rbp from there skips the direct caller. The instructions that are
 * about to run tell whether that is so, and where the return address lies.
 */
#pragma once

#include "base/cursor.h"

/* Code beyond this is not looked at. */
#define FRAMELESS_MAX_BYTES 192

enum {
	FRAMELESS_NO = -1,      /* it has its frame, for all that can be told */
	FRAMELESS_UNSOUND = -2, /* rbp is half set, and leads nowhere */
};

/* How many words above the stack pointer the return address lies, or one of the above. */
int frameless_find_return(struct cursor code);
