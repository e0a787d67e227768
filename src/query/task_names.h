/* `names=task`: GPU work goes by the task that submitted it, where there was one. */
#pragma once

#include "query/functions.h"

/* Rewrites a batch that was read from the store: the leaves of its samples, and its spans' names.
 */
int task_names_apply(struct functions *functions, struct batch *batch, struct error *err);
