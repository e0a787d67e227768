#pragma once

#include "collect/checkup.h"

/* Whether `record --markers` has a place for its library. */
void markers_check(struct checkup *checkup);
