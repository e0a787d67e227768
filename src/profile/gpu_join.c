#include "profile/gpu_join.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"

struct pending_job {
	uint64_t context, seqno;
	struct gpu_ring *ring;
	void *submitter;
	int64_t first_seen, run;
	int64_t executed; /* before it was last preempted */
	bool was_queued, has_run, is_running;
};

/* These make a scheduler for each queue, and the firmware shares the engines among them. */
static bool firmware_schedules(const char *driver)
{
	static const char *const drivers[] = {"xe", "nouveau", "panthor", "powervr", "asahi"};

	for (size_t i = 0; i < COUNT_OF(drivers); i++)
		if (text_equal(driver, drivers[i]))
			return true;
	return false;
}

struct gpu_ring *gpu_join_ring(struct gpu_join *join, uint64_t scheduler, const char *driver,
                               const char *device, const char *engine)
{
	bool shared = firmware_schedules(driver);
	/* xe numbers its queues after their engine's class, as in "rcs123". */
	size_t length = shared ? strcspn(engine, "0123456789") : strlen(engine);
	uint64_t key = hash_bytes(device, strlen(device)) * 3 + hash_bytes(engine, length) +
	               (shared ? 0 : scheduler);
	struct gpu_ring *ring = map_get_pointer(&join->rings, key);

	if (ring || join->rings.count >= GPU_MAX_RINGS)
		return ring;
	ring = calloc(1, sizeof(*ring));
	if (!ring || map_put_pointer(&join->rings, key, ring) < 0) {
		free(ring);
		return NULL;
	}
	while (shared && length && strchr("-_", engine[length - 1]))
		length--;
	text_copy(ring->device, sizeof(ring->device), device);
	text_copy(ring->engine, MIN(sizeof(ring->engine), length + 1), engine);
	ring->estimated = shared || text_equal(driver, "i915");
	ring->number = join->rings.count;
	return ring;
}

static uint64_t key_of(uint64_t context, uint64_t seqno)
{
	return context * 0x9e3779b97f4a7c15ULL + seqno;
}

static void release_submitter(const struct gpu_join *join, void *submitter)
{
	if (submitter && join->release)
		join->release(submitter);
}

static void free_job(const struct gpu_join *join, struct pending_job *job)
{
	release_submitter(join, job->submitter);
	free(job);
}

static void remove_job(struct gpu_join *join, struct pending_job *job)
{
	map_remove(&join->pending, key_of(job->context, job->seqno));
	free_job(join, job);
}

struct expiry {
	struct gpu_join *join;
	int64_t time;
};

static int expire_job(struct map_entry *entry, void *context)
{
	const struct expiry *expiry = context;
	struct pending_job *job = entry->pointer;

	if (job->first_seen >= expiry->time)
		return 0;
	expiry->join->losses.unended += job->submitter != NULL;
	free_job(expiry->join, job);
	return 1;
}

void gpu_join_expire(struct gpu_join *join, int64_t time)
{
	map_remove_if(&join->pending, expire_job, &(struct expiry){join, time});
}

/* The older half of the time goes, until a quarter of the room is free. */
static void make_room(struct gpu_join *join, int64_t now)
{
	int64_t oldest = now;

	MAP_FOREACH(entry, &join->pending)
		oldest = MIN(oldest, ((struct pending_job *)entry->pointer)->first_seen);
	while (join->pending.count > GPU_MAX_PENDING_JOBS / 4 * 3) {
		oldest += (now - oldest) / 2 + 1;
		gpu_join_expire(join, oldest > now ? INT64_MAX : oldest);
	}
}

static struct pending_job *add_job(struct gpu_join *join, const struct gpu_event *event)
{
	struct pending_job *job = malloc(sizeof(*job));

	if (join->pending.count >= GPU_MAX_PENDING_JOBS)
		make_room(join, event->time);
	if (!job ||
	    map_put_pointer(&join->pending, key_of(event->context, event->seqno), job) < 0) {
		free(job);
		return NULL;
	}
	*job = (struct pending_job){.context = event->context,
	                            .seqno = event->seqno,
	                            .first_seen = event->time,
	                            .run = event->time};
	return job;
}

/* Takes the job off its ring. Returns whether a lost event may have moved its start. */
static bool stop_running(const struct gpu_join *join, struct pending_job *job, int64_t time)
{
	int64_t start = MAX(job->run, job->ring->last_end);

	job->executed += MAX(time - start, 0);
	job->ring->last_end = MAX(job->ring->last_end, time);
	job->is_running = false;
	return join->has_lost && join->lost_at > start;
}

static void finish(struct gpu_join *join, struct pending_job *job, int64_t time)
{
	struct gpu_job done = {.ring = job->ring,
	                       .submitter = job->submitter,
	                       .queued = job->first_seen,
	                       .end = MAX(time, job->first_seen)};

	if (!job->ring) {
		join->losses.unended += job->submitter != NULL;
	} else {
		if (job->is_running || !job->has_run)
			done.estimated = stop_running(join, job, time) || !job->has_run;
		done.estimated |= job->ring->estimated;
		done.execution = MIN(job->executed, done.end - done.queued);
		done.wait = done.end - done.queued - done.execution;
		if (job->submitter)
			join->finished(&done, join->context);
	}
	/* After a loss they are among the submissions that the source counted as lost. */
	join->losses.unqueued += !job->was_queued && !join->has_lost;
	remove_job(join, job);
}

static void abandon(struct gpu_join *join, struct pending_job *job, uint64_t *counter)
{
	*counter += job->submitter != NULL;
	remove_job(join, job);
}

static void queue(struct gpu_join *join, struct pending_job *job, void *submitter)
{
	if (job)
		job->was_queued = true;
	if (job && !job->submitter) {
		job->submitter = submitter;
		return;
	}
	join->losses.unended += !job && submitter;
	release_submitter(join, submitter);
}

void gpu_join_add(struct gpu_join *join, const struct gpu_event *event)
{
	struct pending_job *job =
		map_get_pointer(&join->pending, key_of(event->context, event->seqno));
	bool begins =
		event->step == GPU_QUEUED || event->step == GPU_RUN || event->step == GPU_DONE;

	if (!job && begins)
		job = add_job(join, event);
	/* A job that may go to several engines is bound to one when it runs. */
	if (job && event->ring && (!job->ring || event->step == GPU_RUN))
		job->ring = event->ring;
	if (event->step == GPU_QUEUED)
		queue(join, job, event->submitter);
	if (!job)
		return;
	switch (event->step) {
	case GPU_QUEUED:
		break;
	case GPU_RUN:
		job->run = event->time;
		job->has_run = job->is_running = true;
		break;
	case GPU_PREEMPTED:
		if (job->is_running && job->ring)
			(void)stop_running(join, job, event->time);
		break;
	case GPU_DONE:
		finish(join, job, event->time);
		break;
	case GPU_SIGNALED:
		if (job->has_run)
			finish(join, job, event->time);
		else
			abandon(join, job,
			        join->has_lost && join->lost_at > job->first_seen
			                ? &join->losses.unended
			                : &join->losses.cancelled);
		break;
	case GPU_RETIRED:
		abandon(join, job, &join->losses.unended);
		break;
	}
}

void gpu_join_note_loss(struct gpu_join *join, int64_t time)
{
	join->has_lost = true;
	join->lost_at = time;
}

void gpu_join_release(struct gpu_join *join)
{
	MAP_FOREACH(entry, &join->pending)
		free_job(join, entry->pointer);
	MAP_FOREACH(entry, &join->rings)
		free(entry->pointer);
	map_release(&join->pending);
	map_release(&join->rings);
}
