#include "query/statistics.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/macros.h"

#define MAX_TERMS 1000
#define PRECISION 1e-13
#define TINY 1e-300

struct estimate ratio_estimate(const double *parts, const double *wholes, size_t count)
{
	double part = 0, whole = 0, squares = 0;
	struct estimate estimate = {0};

	for (size_t i = 0; i < count; i++) {
		part += parts[i];
		whole += wholes ? wholes[i] : 1;
	}
	if (whole == 0)
		return estimate;
	estimate.mean = part / whole;
	if (count < 2)
		return estimate;
	for (size_t i = 0; i < count; i++) {
		double residual = (parts[i] - estimate.mean * (wholes ? wholes[i] : 1)) / whole;

		squares += residual * residual;
	}
	estimate.freedom = (double)count - 1;
	estimate.variance = squares * (double)count / estimate.freedom;
	return estimate;
}

struct estimate welch_difference(struct estimate before, struct estimate after)
{
	double variance = before.variance + after.variance;
	double weight = variance > 0 ? before.variance / variance : 0.5;

	return (struct estimate){
		.mean = after.mean - before.mean,
		.variance = variance,
		.freedom = 1 / (weight * weight / fmax(before.freedom, 1) +
	                        (1 - weight) * (1 - weight) / fmax(after.freedom, 1)),
	};
}

double estimate_p_value(struct estimate estimate)
{
	if (estimate.variance > 0)
		return student_tails(estimate.mean / sqrt(estimate.variance), estimate.freedom);
	return estimate.mean == 0;
}

static double away_from_zero(double value)
{
	return fabs(value) < TINY ? TINY : value;
}

/* The coefficients of the continued fraction in DLMF 8.17.22. */
static double beta_coefficient(int term, double a, double b, double x)
{
	double m = floor(term / 2.0);

	if (term % 2)
		return -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1));
	return m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m));
}

/* lgamma() writes a global, and queries run in several threads. */
static double log_gamma(double x)
{
	int sign;

	return lgamma_r(x, &sign);
}

/* The regularized incomplete beta function, by Lentz's method. It is quick for a small x. */
static double incomplete_beta(double a, double b, double x)
{
	double fraction = 1, above = 1, below = 0;

	for (int term = 1; term <= MAX_TERMS; term++) {
		double coefficient = beta_coefficient(term, a, b, x);

		above = away_from_zero(1 + coefficient / above);
		below = 1 / away_from_zero(1 + coefficient * below);
		fraction *= above * below;
		if (fabs(above * below - 1) < PRECISION)
			break;
	}
	return exp(log_gamma(a + b) - log_gamma(a) - log_gamma(b) + a * log(x) + b * log1p(-x)) /
	       (a * fraction);
}

double student_tails(double t, double freedom)
{
	double a = freedom / 2, b = 0.5, x = freedom / (freedom + t * t);

	if (!(freedom > 0) || isnan(t))
		return 1;
	return x < (a + 1) / (a + b + 2) ? incomplete_beta(a, b, x)
	                                 : 1 - incomplete_beta(b, a, 1 - x);
}

double student_critical(double p, double freedom)
{
	double low = 0, high = 1;

	while (high < 1e100 && student_tails(high, freedom) > p)
		high *= 2;
	for (int step = 0; step < 40; step++) {
		double middle = (low + high) / 2;

		*(student_tails(middle, freedom) > p ? &low : &high) = middle;
	}
	return high;
}

static int by_value(const void *a, const void *b)
{
	return COMPARE(**(double *const *)a, **(double *const *)b);
}

int benjamini_hochberg(double *values, size_t count)
{
	AUTO_FREE double **sorted = calloc(count + 1, sizeof(*sorted));
	double least = 1;

	if (!sorted)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		sorted[i] = &values[i];
	qsort(sorted, count, sizeof(*sorted), by_value);
	for (size_t rank = count; rank > 0; rank--) {
		least = fmin(least, *sorted[rank - 1] * (double)count / (double)rank);
		*sorted[rank - 1] = least;
	}
	return 0;
}
