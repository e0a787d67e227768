/* All that this machine and its GPUs can count, sample and trace, and why not the rest. */
#pragma once

#include "base/interner.h"
#include "collect/events/event.h"

struct inventory_entry {
	const char *name;
	const char *kind; /* software, hardware, cache, pmu, libpfm, tracepoint or gpu */
	const char *description;
	const char *reason; /* NULL unless it can be none of the three */
	enum event_cause cause;
	bool can_count, can_sample, can_trace;
};

struct inventory {
	ARRAY(struct inventory_entry) entries;
	struct interner strings;
};

/* `word`, unless NULL, must be in an entry's name or be its kind. It may have * and ?. */
int inventory_make(struct inventory *ret, const char *root, const char *word, struct error *err);
void inventory_release(struct inventory *inventory);

/* Tries one event on this thread. The entry's strings belong to the inventory. */
struct inventory_entry inventory_try(struct inventory *inventory, const char *root,
                                     const char *name);
