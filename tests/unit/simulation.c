#include "unit.h"

#include <math.h>

#include "simulation.h"

#define LEAVES 300
#define CALLERS 20
#define PLANTED 1
#define ROOT (LEAVES + CALLERS + 1)
#define FRAMES (ROOT + 1)
#define WINDOW_SECONDS 10
#define PERIODIC_JOBS 3

struct service {
	const struct scenario *scenario;
	uint64_t *seed;
	double weight[LEAVES + 1], burst[LEAVES + 1], drift[LEAVES + 1], load;
	uint64_t window;
};

static double uniform(uint64_t *seed)
{
	return ((double)(random_next(seed) >> 11) + 0.5) / (double)(1ULL << 53);
}

static double normal(uint64_t *seed)
{
	double radius = sqrt(-2 * log(uniform(seed)));

	return radius * cos(2 * M_PI * uniform(seed));
}

static double poisson(uint64_t *seed, double mean)
{
	double left, term;
	int count = 0;

	if (mean > 50)
		return fmax(round(mean + sqrt(mean) * normal(seed)), 0);
	term = exp(-mean);
	left = uniform(seed) - term;
	while (left > 0 && count < 500) {
		term *= mean / ++count;
		left -= term;
	}
	return count;
}

/* Moves on a unit normal noise that forgets its past in `memory` seconds; yields a factor. */
static double wander(uint64_t *seed, double *noise, double memory, double deviation)
{
	double kept = exp(-WINDOW_SECONDS / memory);

	*noise = kept * *noise + sqrt(1 - kept * kept) * normal(seed);
	return exp(deviation * *noise - deviation * deviation / 2);
}

static void start(struct service *service)
{
	double sum = 0;

	for (int leaf = PLANTED + 1; leaf <= LEAVES; leaf++)
		sum += 1.0 / leaf;
	for (int leaf = 1; leaf <= LEAVES; leaf++) {
		service->weight[leaf] = (1 - service->scenario->from) / leaf / sum;
		service->burst[leaf] = normal(service->seed);
		service->drift[leaf] = normal(service->seed);
	}
	service->weight[PLANTED] = service->scenario->from;
	service->load = normal(service->seed);
	service->window = random_below(service->seed, 1000);
}

/* The jobs run for one window in every 6, 13 and 30. */
static double job_factor(const struct service *service, int leaf)
{
	static const int periods[PERIODIC_JOBS] = {6, 13, 30};

	if (leaf % 10 || leaf / 10 > PERIODIC_JOBS)
		return 1;
	return service->window % periods[leaf / 10 - 1] ? 0 : periods[leaf / 10 - 1];
}

static void add_window(struct service *service, struct slices *slices, size_t slice)
{
	const struct scenario *scenario = service->scenario;
	double load = scenario->bursty ? wander(service->seed, &service->load, 30, 0.25) : 1;
	struct function_sum functions[FRAMES] = {0};
	struct block_sums sums = {.functions = functions + 1, .function_count = FRAMES - 1};

	for (uint32_t frame = 0; frame < FRAMES; frame++)
		functions[frame].frame = frame;
	for (int leaf = 1; leaf <= LEAVES; leaf++) {
		double mean = scenario->samples * load * service->weight[leaf], count;

		if (scenario->bursty)
			mean *= job_factor(service, leaf) *
			        wander(service->seed, &service->burst[leaf], 30, 0.15);
		if (scenario->drifts)
			mean *= wander(service->seed, &service->drift[leaf], 1800, 0.08);
		count = poisson(service->seed, mean);
		functions[leaf].self = functions[leaf].total = count;
		functions[LEAVES + 1 + leaf % CALLERS].total += count;
		sums.total += count;
	}
	functions[ROOT].total = sums.total;
	sums.samples = (uint64_t)sums.total;
	service->window++;
	slices->seconds += WINDOW_SECONDS;
	slices->each[slice].length += WINDOW_SECONDS;
	if (slices_add(slices, slice, &sums) < 0)
		abort();
}

static void add_range(struct service *service, struct slices *slices, size_t windows, size_t count)
{
	for (size_t window = 0; window < windows; window++)
		add_window(service, slices, window * count / windows);
}

static void judge_pair(struct service *service, struct outcome *outcome)
{
	const struct scenario *scenario = service->scenario;
	size_t windows = scenario->windows;
	size_t count = slices_for_time((int64_t)windows * WINDOW_SECONDS * NS_PER_SECOND, windows);
	AUTO(slices_release) struct slices earlier = {0};
	AUTO(trial_release)
	struct trial trial = {.frame_count = FRAMES,
	                      .rate_basis = RATE_PER_SECOND,
	                      .sampled = true,
	                      .min_change = MIN_CHANGE};
	bool found = false;

	start(service);
	if (scenario->has_history)
		add_range(service, &earlier, DRIFT_RANGES * windows, DRIFT_RANGES);
	add_range(service, &trial.sides[SIDE_BASE], windows, count);
	/* The sides are not neighbours, which would make them more alike. */
	for (int leaf = 1; leaf <= LEAVES; leaf++)
		service->burst[leaf] = normal(service->seed);
	service->load = normal(service->seed);
	service->weight[PLANTED] = scenario->to * (1 - scenario->from) / (1 - scenario->to);
	add_range(service, &trial.sides[SIDE_NEW], windows, count);
	if (trial_run(&trial) < 0)
		abort();
	trial_check_drift(&trial, &earlier, NULL);
	ARRAY_FOREACH(test, trial.tests)
		found |= test->frame == PLANTED && test_grew(test, MIN_CHANGE);
	outcome->found += found;
	outcome->alarms += trial_verdict(&trial) != VERDICT_UNCHANGED;
}

struct outcome simulate(const struct scenario *scenario, int pairs, uint64_t seed)
{
	struct service service = {.scenario = scenario, .seed = &seed};
	struct outcome outcome = {0};

	for (int pair = 0; pair < pairs; pair++)
		judge_pair(&service, &outcome);
	return outcome;
}
