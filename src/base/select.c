#include "base/select.h"

#include "base/hash.h"

static void swap(double *a, double *b)
{
	double kept = *a;

	*a = *b;
	*b = kept;
}

/* Quickselect with three parts, since most weights are equal to many others. */
double select_bar(double *weights, size_t count, size_t limit)
{
	for (size_t low = 0, high = count; limit < count;) {
		double pivot = weights[low + hash_number(low * count + high) % (high - low)];
		size_t heavier = low, lighter = high;

		for (size_t at = low; at < lighter;) {
			if (weights[at] > pivot)
				swap(&weights[at++], &weights[heavier++]);
			else if (weights[at] < pivot)
				swap(&weights[at], &weights[--lighter]);
			else
				at++;
		}
		if (limit < heavier)
			high = heavier;
		else if (limit >= lighter)
			low = lighter;
		else
			return pivot;
	}
	return -1;
}
