#pragma once

#include "collect/events/counting.h"

/* Adds the tasks of the target's scope to the places, if it has any, and then each CPU. */
int places_find(struct counting *counting, struct error *err);
