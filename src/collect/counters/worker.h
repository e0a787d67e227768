/* Runs the meter once a second on a thread of its own, since a driver may take long to answer. */
#pragma once

#include "collect/counters/meter.h"
#include "collect/scope.h"

struct meter_worker;

struct bypass_sighting {
	pid_t pid;
	unsigned bypasses;
	int64_t time;
};

struct meter_harvest {
	struct gpu_readings readings;
	ARRAY(struct bypass_sighting) sightings;
};

/* The thread has the capabilities that the caller has now. NULL if it cannot start. */
struct meter_worker *worker_start(const struct scope *scope);
/* Waits only briefly. The scope is not used after it returns. */
void worker_stop(struct meter_worker *worker);

/* Moves what was read before `time` into `ret`, which starts zeroed. */
void worker_take(struct meter_worker *worker, int64_t time, struct meter_harvest *ret);
void harvest_release(struct meter_harvest *harvest);

/* See holders_expect(). */
void worker_expect(struct meter_worker *worker, pid_t pid);
void worker_status(struct meter_worker *worker, struct source_status *ret);
