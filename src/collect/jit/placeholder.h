/* A frame that stands for generated code whose name is still to come. It is never stored. */
#pragma once

#include "collect/jit/jit.h"

struct placeholder {
	uint64_t jit_id, address;
	int64_t time;
};

/* The frame's name lies in `text`. */
struct frame placeholder_frame(const struct placeholder *placeholder, char *text, size_t size);

bool placeholders_are_in(const struct batch *batch);

/* Names them, but for those that `may_wait` and have to, and adds the notes that go with it. */
void placeholders_rename(struct jits *jits, struct batch *batch, bool may_wait);
