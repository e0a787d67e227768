/*
 * Writes a seeded, bursty service into a store: main calls 10 handlers, which call functions f0,
 * f1... whose shares fall off by rank. Each share wanders by 15% with a memory of 30 s, the load by
 * 25% with a memory of a minute, and a job runs for 30 s in every 5 minutes.
 */
#pragma once

#include <math.h>

#include "store/store.h"

#define SERVICE_START (1700006400 * NS_PER_SECOND) /* a midnight */
#define SERVICE_PERIOD (20 * NS_PER_MS)
#define SERVICE_HANDLERS 10
#define SERVICE_MAX_FUNCTIONS 300
#define ALL_FUNCTIONS (-1)
#define HANDLER(number) (-2 - (number)) /* all that it calls */

/* From `from` to `to` (seconds; 0 for ever), `function` costs `factor` times as much. */
struct plant {
	int function;
	double factor;
	int from, to;
	int host;   /* from 1; 0 for all */
	int repeat; /* every so many seconds */
};

struct service {
	uint64_t seed;
	int seconds;
	int window, functions, hosts; /* 0 gives 10 s, 300 and 1 */
	double samples;               /* in a window; 0 gives 3,920, as on 8 busy cores */
	double drift;                 /* of each share, with a memory of 30 minutes */
	double daily;                 /* how far the load swings with the day */
	int gap_from, gap_to;         /* nobody watches */
	int deployed, rolled_back;    /* when build bb replaces aa, and aa returns */
	bool is_level;
	struct plant plants[4];
};

static inline double service_uniform(uint64_t *seed)
{
	uint64_t z = *seed += 0x9e3779b97f4a7c15ULL;

	z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL;
	z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL;
	return ((double)((z ^ (z >> 31)) >> 11) + 0.5) / 0x1p53;
}

static inline double service_normal(uint64_t *seed)
{
	double radius = sqrt(-2 * log(service_uniform(seed)));

	return radius * cos(2 * M_PI * service_uniform(seed));
}

static inline uint64_t service_poisson(uint64_t *seed, double mean)
{
	double product = service_uniform(seed), limit = exp(-mean);
	uint64_t count = 0;

	if (mean > 30)
		return (uint64_t)fmax(round(mean + sqrt(mean) * service_normal(seed)), 0);
	for (; product > limit; count++)
		product *= service_uniform(seed);
	return count;
}

/* `*state` has a variance of 1. `elapsed` is in units of its memory. */
static inline double service_wander(uint64_t *seed, double *state, double elapsed)
{
	double kept = exp(-elapsed);

	*state = kept * *state + sqrt(1 - kept * kept) * service_normal(seed);
	return *state;
}

static inline double service_factor(const struct service *service, int function, int host, int time)
{
	double factor = 1;

	for (size_t i = 0; i < COUNT_OF(service->plants); i++) {
		const struct plant *plant = &service->plants[i];
		int phase = plant->repeat ? time % plant->repeat : time;

		if (plant->from && phase >= plant->from && (!plant->to || phase < plant->to) &&
		    (!plant->host || plant->host == host) &&
		    (plant->function == function || plant->function == ALL_FUNCTIONS ||
		     plant->function == HANDLER(function % SERVICE_HANDLERS)))
			factor *= plant->factor;
	}
	return factor;
}

static inline void service_add(struct batch *batch, uint32_t series, const char *handler,
                               const char *leaf, uint64_t count)
{
	const char *names[] = {"main", handler, leaf};
	struct sample sample = {.count = count, .value = (int64_t)count * SERVICE_PERIOD};

	if (!count)
		return;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		sample.stack = batch_push_frame(
			batch, sample.stack, &(struct frame){names[i], "app", "", 0, FRAME_NATIVE});
	batch_add_sample(batch, series, &sample);
}

struct service_host {
	uint64_t seed;
	int number;
	double load, bursts[SERVICE_MAX_FUNCTIONS], drifts[SERVICE_MAX_FUNCTIONS];
};

static inline void service_fill(const struct service *service, struct service_host *host, int time,
                                struct batch *batch)
{
	double elapsed = time ? service->window : INFINITY, ranks = 0;
	double load = service->samples *
	              exp(0.25 * service_wander(&host->seed, &host->load, elapsed / 60)) *
	              (1 - service->daily * cos(2 * M_PI * time / 86400));
	struct series_key key = {.type = batch_string(batch, "cpu"),
	                         .unit = batch_string(batch, "nanoseconds"),
	                         .flags = service->is_level ? SERIES_LEVEL : 0,
	                         .period = SERVICE_PERIOD};
	AUTO(buffer_release) struct buffer labels = {0};
	uint32_t series;

	labels_set(&labels, "host", batch_text(batch, batch->host));
	key.labels = batch_labels(batch, labels_in(&labels));
	series = batch_series(batch, &key);
	for (int i = 0; i < service->functions; i++)
		ranks += 1.0 / (i + 1);
	for (int i = 0; i < service->functions; i++) {
		double noise = 0.15 * service_wander(&host->seed, &host->bursts[i], elapsed / 30) +
		               service->drift * service_wander(&host->seed, &host->drifts[i],
		                                               elapsed / 1800);
		double mean = load / ranks / (i + 1) * exp(noise) *
		              service_factor(service, i, host->number, time);
		char handler[32], leaf[32];

		(void)snprintf(handler, sizeof(handler), "handler%d", i % SERVICE_HANDLERS);
		(void)snprintf(leaf, sizeof(leaf), "f%d", i);
		service_add(batch, series, handler, leaf, service_poisson(&host->seed, mean));
	}
	if ((time + service->seed % 30 * 10) % 300 < 30 &&
	    service_factor(service, ALL_FUNCTIONS, host->number, time) > 0)
		service_add(batch, series, "timer", "job",
		            service_poisson(&host->seed, 0.2 * service->samples));
	batch_add_build(batch, "app",
	                service->deployed && time >= service->deployed &&
	                                (!service->rolled_back || time < service->rolled_back)
	                        ? "bb"
	                        : "aa");
}

static inline int service_write(struct service service, struct store *store, struct error *err)
{
	service.window = service.window ?: 10;
	service.functions = service.functions ?: SERVICE_MAX_FUNCTIONS;
	service.samples = service.samples > 0 ? service.samples : 3920;
	for (int number = 1; number <= MAX(service.hosts, 1); number++) {
		struct service_host host = {.seed = service.seed * 1000 + number, .number = number};
		char name[32];

		(void)snprintf(name, sizeof(name), "web-%d", number);
		for (int time = 0; time < service.seconds; time += service.window) {
			AUTO(batch_freep) struct batch *batch = batch_new();

			if (!batch)
				return error_nomem(err);
			batch->run[0] = number;
			batch->sequence = time;
			batch->start = SERVICE_START + time * NS_PER_SECOND;
			batch->end = batch->start + service.window * NS_PER_SECOND;
			batch->host = batch_string(batch, name);
			service_fill(&service, &host, time, batch);
			if ((time < service.gap_from || time >= service.gap_to) &&
			    store_put(store, batch, err) < 0)
				return err->code;
		}
	}
	return 0;
}
