/* The tests that tell a change from noise. They know nothing of profiles. */
#pragma once

#include <stddef.h>

struct estimate {
	double mean;
	double variance; /* of the mean, not of one observation */
	double freedom;  /* the degrees of freedom of that variance */
};

/*
 * sum(parts) / sum(wholes) over `count` independent slices, which may differ in size. With NULL
 * for `wholes` it is the plain mean. With one slice the variance is 0 and so is the freedom.
 */
struct estimate ratio_estimate(const double *parts, const double *wholes, size_t count);

/* `after` less `before`, with the degrees of freedom of Welch and Satterthwaite. */
struct estimate welch_difference(struct estimate before, struct estimate after);

/* The two-sided p-value of "the true mean is 0". With no variance it is 0, or 1 for a mean of 0. */
double estimate_p_value(struct estimate estimate);

/* How often Student's t lies further from 0 than `t`, on either side. */
double student_tails(double t, double freedom);
/* The inverse: the t of at least 0 whose two tails hold `p`. */
double student_critical(double p, double freedom);

/* Replaces each p-value by its Benjamini-Hochberg q-value. Returns 0 or -ENOMEM. */
int benjamini_hochberg(double *values, size_t count);
