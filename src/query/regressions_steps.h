/*
 * Finds the steps in a series whose noise has a memory. It knows nothing of profiles.
 *
 * The noise is white, plus bursts that fade, plus a drift. How much there is of each is unknown,
 * so a step is tested by generalized least squares under each of a grid of mixtures, and the
 * p-values are averaged by how well each mixture fits the rest of the series.
 */
#pragma once

#include "base/cleanup.h"

#define STEPS_MAX_POINTS 96
#define STEPS_MAX 6
/* A level must hold for this many points, beside the one in which it changes. */
#define STEPS_MIN_RUN 3
#define STEPS_MIN_POINTS 12

/* When a point was measured, in units of the usual point's length. */
struct step_point {
	double from, to;
	double weight; /* how much data it holds; about 1 for the usual point */
};

/* What is known of a series' noise beforehand, as variances for a point of weight 1. */
struct noise_bounds {
	double least;
	double usual_drift; /* more needs more evidence: a level that wanders so far has changed */
};

struct step {
	size_t point; /* the one in which the level changes; it belongs to neither level */
	double size;
	double p_value; /* allows for the search over all points */
};

/* What all the series that were measured at the same times share. */
struct step_finder;

/* For STEPS_MIN_POINTS to STEPS_MAX_POINTS points, rising and apart. NULL when out of memory. */
struct step_finder *step_finder_new(const struct step_point *points, size_t count);
void step_finder_free(struct step_finder *finder);
DEFINE_CLEANUP(struct step_finder *, step_finder_free)

/*
 * Optional: series of one source tend to have the same kind of noise, and one is too short to tell
 * which. Add them all, then learn. Steps in them err on the safe side. Returns 0 or -ENOMEM.
 */
int step_finder_add_example(struct step_finder *finder, const double *values,
                            double least_variance);
void step_finder_learn(struct step_finder *finder);

/*
 * Returns the number of steps, which come in order of time. Only a lone step can have a large
 * p-value.
 */
size_t steps_find(struct step_finder *finder, const double *values, struct noise_bounds noise,
                  struct step ret[STEPS_MAX]);

/* Of at most STEPS_MAX_POINTS values, and at least one. */
double median_of(const double *values, size_t count);
