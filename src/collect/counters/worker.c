#include "collect/counters/worker.h"

#include <pthread.h>
#include <signal.h>

#include "base/text.h"

#define STOP_PATIENCE_NS (500 * NS_PER_MS)
#define STUCK_AFTER_NS (10 * NS_PER_SECOND)

struct meter_worker {
	pthread_t thread;
	struct gpu_meter meter; /* the thread's alone */

	pthread_mutex_t scope_lock;
	const struct scope *scope; /* NULL once stopped */

	/* Never held across a call to a driver. */
	pthread_mutex_t lock;
	pthread_cond_t wake;
	bool is_stopping;
	int64_t read_at;
	struct meter_harvest harvest;
	ARRAY(pid_t) expected;
	struct source_status status;
};

static struct timespec to_timespec(int64_t time)
{
	return (struct timespec){time / NS_PER_SECOND, time % NS_PER_SECOND};
}

static bool is_in_scope(pid_t pid, void *context)
{
	struct meter_worker *worker = context;
	bool contained;

	pthread_mutex_lock(&worker->scope_lock);
	contained = worker->scope && scope_contains(worker->scope, pid);
	pthread_mutex_unlock(&worker->scope_lock);
	return contained;
}

static void publish(struct meter_worker *worker, const struct gpu_readings *round, int64_t time)
{
	AUTO(buffer_release) struct buffer detail = {0};

	ARRAY_FOREACH(reading, round->all)
		(void)ARRAY_PUSH(worker->harvest.readings.all, *reading);
	ARRAY_FOREACH(holder, worker->meter.holders.with_gpu) {
		struct bypass_sighting sighting = {(*holder)->pid, (*holder)->bypasses, time};

		if (sighting.bypasses)
			(void)ARRAY_PUSH(worker->harvest.sightings, sighting);
	}
	(void)meter_describe(&worker->meter, round, &detail);
	text_copy(worker->status.detail, sizeof(worker->status.detail), buffer_text(&detail));
	worker->status.active = worker->meter.devices.all.count;
	worker->read_at = monotonic_now();
}

static void *run(void *context)
{
	AUTO(array_release) struct gpu_readings round = {0};
	struct meter_worker *worker = context;

	pthread_mutex_lock(&worker->lock);
	while (!worker->is_stopping) {
		int64_t now = monotonic_now();
		struct timespec next = to_timespec(now + NS_PER_SECOND);

		ARRAY_FOREACH(pid, worker->expected)
			holders_expect(&worker->meter.holders, *pid);
		ARRAY_FREE(worker->expected);
		pthread_mutex_unlock(&worker->lock);
		meter_read(&worker->meter, now, &round);
		pthread_mutex_lock(&worker->lock);
		publish(worker, &round, now);
		while (!worker->is_stopping && pthread_cond_clockwait(&worker->wake, &worker->lock,
		                                                      CLOCK_MONOTONIC, &next) == 0)
			;
	}
	pthread_mutex_unlock(&worker->lock);
	meter_release(&worker->meter);
	return NULL;
}

struct meter_worker *worker_start(const struct scope *scope)
{
	AUTO_FREE struct meter_worker *worker = malloc(sizeof(*worker));
	sigset_t all, before;
	int failure;

	if (!worker)
		return NULL;
	*worker = (struct meter_worker){
		.meter = {.root = "", .holders = {.is_wanted = is_in_scope, .context = worker}},
		.scope_lock = PTHREAD_MUTEX_INITIALIZER,
		.scope = scope,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.wake = PTHREAD_COND_INITIALIZER,
		.read_at = monotonic_now(),
		.status = {.active = true, .detail = "starting"},
	};
	(void)sigfillset(&all);
	(void)pthread_sigmask(SIG_SETMASK, &all, &before);
	failure = pthread_create(&worker->thread, NULL, run, worker);
	(void)pthread_sigmask(SIG_SETMASK, &before, NULL);
	return failure ? NULL : TAKE_PTR(worker);
}

void worker_stop(struct meter_worker *worker)
{
	struct timespec limit = to_timespec(wall_now() + STOP_PATIENCE_NS);

	pthread_mutex_lock(&worker->scope_lock);
	worker->scope = NULL;
	pthread_mutex_unlock(&worker->scope_lock);
	pthread_mutex_lock(&worker->lock);
	worker->is_stopping = true;
	pthread_cond_signal(&worker->wake);
	pthread_mutex_unlock(&worker->lock);
	/* A thread that is stuck in a driver keeps its memory. */
	if (pthread_timedjoin_np(worker->thread, NULL, &limit) != 0) {
		(void)pthread_detach(worker->thread);
		return;
	}
	harvest_release(&worker->harvest);
	free(worker->expected.items);
	free(worker);
}

void worker_take(struct meter_worker *worker, int64_t time, struct meter_harvest *ret)
{
	struct gpu_readings *left = &worker->harvest.readings;
	size_t taken = 0;

	pthread_mutex_lock(&worker->lock);
	*ret = TAKE(worker->harvest, (struct meter_harvest){0});
	ARRAY_FOREACH(reading, ret->readings.all) {
		if (reading->time < time)
			taken++;
		else
			(void)ARRAY_PUSH(left->all, *reading);
	}
	ret->readings.all.count = taken;
	pthread_mutex_unlock(&worker->lock);
}

void harvest_release(struct meter_harvest *harvest)
{
	ARRAY_FREE(harvest->readings.all);
	ARRAY_FREE(harvest->sightings);
}

void worker_expect(struct meter_worker *worker, pid_t pid)
{
	pthread_mutex_lock(&worker->lock);
	if (monotonic_now() - worker->read_at < STUCK_AFTER_NS)
		(void)ARRAY_PUSH(worker->expected, pid);
	pthread_mutex_unlock(&worker->lock);
}

void worker_status(struct meter_worker *worker, struct source_status *ret)
{
	pthread_mutex_lock(&worker->lock);
	*ret = worker->status;
	if (monotonic_now() - worker->read_at > STUCK_AFTER_NS)
		*ret = (struct source_status){
			.detail = "a GPU driver has stopped answering: see what dmesg says"};
	pthread_mutex_unlock(&worker->lock);
}
