/* Whether events can be counted at the same time, found by trying it on this thread. */
#pragma once

#include "collect/events/tally.h"

struct fit {
	struct counting counting; /* an event's group is the set that it fits in, or 0 for any */
	struct tally tally;       /* a row for each event */
	unsigned sets;
	bool fits;
};

int fit_check(struct fit *ret, const char *root, const char *events, struct error *err);
void fit_release(struct fit *fit);

/* Why an event stands in the way, or NULL. */
const char *fit_obstacle(const struct fit *fit, const struct tally_row *row);
