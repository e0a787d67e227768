#include "tests/unit/unit.h"

#include "base/array.h"
#include "profile/gpu_join.h"

struct fixture {
	struct gpu_join join;
	struct gpu_ring *ring;
	ARRAY(struct gpu_job) jobs;
	int held; /* submitters that the join has not given back */
};

static void keep_job(const struct gpu_job *job, void *context)
{
	assert_int_equal(ARRAY_PUSH(((struct fixture *)context)->jobs, *job), 0);
}

static void give_back(void *submitter)
{
	((struct fixture *)submitter)->held--;
}

static void begin(struct fixture *f, const char *driver)
{
	*f = (struct fixture){.join = {.finished = keep_job, .release = give_back, .context = f}};
	f->ring = gpu_join_ring(&f->join, 1, driver, "0000:03:00.0", "gfx");
}

static void end(struct fixture *f)
{
	assert_int_equal(f->join.pending.count, 0);
	assert_int_equal(f->held, 0);
	gpu_join_release(&f->join);
	ARRAY_FREE(f->jobs);
}

static void step(struct fixture *f, enum gpu_step kind, uint64_t job, int64_t time)
{
	f->held += kind == GPU_QUEUED;
	gpu_join_add(&f->join, &(struct gpu_event){kind, time, job % 3, job,
	                                           kind == GPU_SIGNALED ? NULL : f->ring,
	                                           kind == GPU_QUEUED ? f : NULL});
}

static void assert_job(const struct fixture *f, size_t at, int64_t wait, int64_t execution,
                       bool estimated)
{
	struct gpu_job job = at < f->jobs.count ? f->jobs.items[at] : (struct gpu_job){.wait = -1};

	assert_int_equal(job.wait, wait);
	assert_int_equal(job.execution, execution);
	assert_int_equal(job.estimated, estimated);
}

/* A ring that takes two jobs at a time, simulated tick by tick. */
TEST(random_loads_give_each_job_its_true_times)
{
	enum {
		JOBS = 5000
	};
	static int64_t queued_at[JOBS], started_at[JOBS], length[JOBS];
	size_t queued = 0, run = 0, done = 0;
	bool executing = false;
	uint64_t seed = 3;
	struct fixture f;

	begin(&f, "amdgpu");
	for (int64_t now = 0; done < JOBS; now++) {
		if (executing && now == started_at[done] + length[done]) {
			step(&f, GPU_DONE, done, now);
			step(&f, GPU_SIGNALED, done++, now);
			executing = false;
		}
		if (queued < JOBS && random_below(&seed, 12) == 0) {
			length[queued] = 1 + (int64_t)random_below(&seed, 20);
			queued_at[queued] = now;
			step(&f, GPU_QUEUED, queued, now);
			step(&f, GPU_QUEUED, queued++, now);
		}
		if (run < queued && run < done + 2 && random_below(&seed, 2))
			step(&f, GPU_RUN, run++, now);
		if (!executing && done < run) {
			started_at[done] = now;
			executing = true;
		}
	}
	assert_int_equal(f.jobs.count, JOBS);
	for (size_t i = 0; i < JOBS; i++)
		assert_job(&f, i, started_at[i] - queued_at[i], length[i], false);
	end(&f);
}

TEST(a_preempted_request_is_charged_only_while_it_is_in)
{
	struct fixture f;

	begin(&f, "i915");
	step(&f, GPU_QUEUED, 1, 0);
	step(&f, GPU_RUN, 1, 1);
	step(&f, GPU_RUN, 1, 10);
	step(&f, GPU_QUEUED, 2, 15);
	step(&f, GPU_PREEMPTED, 1, 20);
	step(&f, GPU_RUN, 2, 20);
	step(&f, GPU_SIGNALED, 2, 50);
	step(&f, GPU_PREEMPTED, 2, 51);
	step(&f, GPU_RUN, 1, 52);
	step(&f, GPU_PREEMPTED, 1, 57);
	step(&f, GPU_SIGNALED, 1, 60);
	step(&f, GPU_RETIRED, 1, 1000);
	assert_job(&f, 0, 5, 30, true);
	assert_job(&f, 1, 45, 15, true);
	end(&f);
}

TEST(a_lost_end_makes_the_next_job_an_estimate)
{
	struct fixture f;

	begin(&f, "amdgpu");
	for (uint64_t job = 1; job <= 3; job++) {
		step(&f, GPU_QUEUED, job, 0);
		step(&f, GPU_RUN, job, 0);
	}
	gpu_join_note_loss(&f.join, 20);
	step(&f, GPU_DONE, 2, 20);
	step(&f, GPU_DONE, 3, 30);
	assert_job(&f, 0, 0, 20, true);
	assert_job(&f, 1, 20, 10, false);
	gpu_join_expire(&f.join, 1);
	assert_int_equal(f.join.losses.unended, 1);
	end(&f);
}

TEST(jobs_that_never_end_are_bounded_and_counted)
{
	const uint64_t jobs = 3ULL * GPU_MAX_PENDING_JOBS;
	struct fixture f;

	begin(&f, "amdgpu");
	for (uint64_t job = 0; job < jobs; job++) {
		step(&f, GPU_QUEUED, job, (int64_t)job / 1000);
		assert_true(f.join.pending.count <= GPU_MAX_PENDING_JOBS);
	}
	step(&f, GPU_SIGNALED, jobs - 1, 1000);
	step(&f, GPU_DONE, jobs + 1, 1000);
	gpu_join_expire(&f.join, INT64_MAX);
	assert_int_equal(f.join.losses.cancelled, 1);
	assert_int_equal(f.join.losses.unqueued, 1);
	assert_int_equal(f.join.losses.unended, jobs - 1);
	assert_int_equal(f.jobs.count, 0);
	end(&f);
}

TEST(queues_of_one_engine_class_are_one_ring_where_firmware_schedules)
{
	struct fixture f;

	begin(&f, "amdgpu");
	assert_ptr_equal(gpu_join_ring(&f.join, 1, "xe", "a", "rcs12"),
	                 gpu_join_ring(&f.join, 2, "xe", "a", "rcs345"));
	assert_string_equal(gpu_join_ring(&f.join, 3, "xe", "a", "rcs6")->engine, "rcs");
	assert_ptr_not_equal(gpu_join_ring(&f.join, 1, "panfrost", "a", "pan_js"),
	                     gpu_join_ring(&f.join, 2, "panfrost", "a", "pan_js"));
	end(&f);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_loads_give_each_job_its_true_times),
		cmocka_unit_test(a_preempted_request_is_charged_only_while_it_is_in),
		cmocka_unit_test(a_lost_end_makes_the_next_job_an_estimate),
		cmocka_unit_test(jobs_that_never_end_are_bounded_and_counted),
		cmocka_unit_test(queues_of_one_engine_class_are_one_ring_where_firmware_schedules),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
