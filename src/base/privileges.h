#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

bool privileges_have(int capability);

/*
 * Gives up, for good, every capability but those listed; an exec cannot bring them back. The uid
 * stays. It acts on the calling thread, so call it before starting any other.
 */
int privileges_keep_only(const int *capabilities, size_t count, struct error *err);

static inline int privileges_drop_all(struct error *err)
{
	return privileges_keep_only(NULL, 0, err);
}
