#pragma once

#include <stddef.h>

/*
 * The lowest bar that at most `limit` of the weights exceed, or -1 if all of them fit. Weights are
 * not negative. It reorders them.
 */
double select_bar(double *weights, size_t count, size_t limit);
