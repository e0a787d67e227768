/* Instructions per cycle, miss rates and the like, from the events that were counted together. */
#pragma once

#include "collect/events/tally.h"

/* Returns 0 or -ENOMEM. */
int figures_derive(struct tally *tally);
