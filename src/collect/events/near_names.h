#pragma once

#include "base/buffer.h"
#include "collect/events/pmus.h"

/* Appends "a, b or c": the known events whose names are nearest to `typed`. Nothing if none is. */
void near_names_put(const struct pmus *pmus, const char *typed, struct buffer *out);
