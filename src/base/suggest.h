/* Finds the name that a mistyped one was meant to be. */
#pragma once

#include "base/buffer.h"

/* Set `typed`, zero the rest, and offer every known name. */
struct suggestion {
	const char *typed;
	const char *nearest; /* NULL if none is near */
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *name);
