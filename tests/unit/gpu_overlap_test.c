#include "tests/unit/unit.h"

#include "base/cleanup.h"
#include "profile/gpu_overlap.h"

#define MS NS_PER_MS
#define CARD "0000:03:00.0"

static const struct gpu_ring ring = {.device = CARD, .engine = "comp_1.0.0"};

/* What is left of a job from `start` to `end`. */
static int64_t rest_of(struct gpu_overlap *overlap, int64_t start, int64_t end)
{
	struct gpu_job job = {.ring = &ring, .end = end, .execution = end - start, .wait = 7};

	gpu_overlap_reduce(overlap, &job, 1);
	assert_int_equal(job.wait, job.execution == end - start ? 7 : 0);
	return job.execution;
}

static void a_kernel_pays_for_one_job_only(void **state)
{
	AUTO(gpu_overlap_release) struct gpu_overlap overlap = {0};

	gpu_overlap_add_kernel(&overlap, 101 * MS, 8 * MS, 125 * MS, CARD);
	assert_int_equal(rest_of(&overlap, 100 * MS, 110 * MS), 2 * MS);
	assert_int_equal(rest_of(&overlap, 110 * MS, 120 * MS), 10 * MS);
}

static void a_job_just_before_a_kernel_keeps_its_time(void **state)
{
	AUTO(gpu_overlap_release) struct gpu_overlap overlap = {0};
	struct gpu_job jobs[] = {{.ring = &ring, .end = 100 * MS, .execution = 3 * MS},
	                         {.ring = &ring, .end = 105 * MS, .execution = 5 * MS}};

	gpu_overlap_add_kernel(&overlap, 100 * MS + MS / 2, 4 * MS, 106 * MS, CARD);
	gpu_overlap_reduce(&overlap, jobs, 2);
	assert_int_equal(jobs[0].execution, 3 * MS);
	assert_int_equal(jobs[1].execution, MS);
}

static void other_times_and_devices_are_other_work(void **state)
{
	AUTO(gpu_overlap_release) struct gpu_overlap overlap = {0};

	gpu_overlap_add_kernel(&overlap, 100 * MS, 10 * MS, 111 * MS, "0000:04:00.0");
	gpu_overlap_add_kernel(&overlap, 200 * MS, 10 * MS, 211 * MS, "Mali-G610");
	assert_int_equal(rest_of(&overlap, 100 * MS, 110 * MS), 10 * MS);
	assert_int_equal(rest_of(&overlap, 180 * MS, 190 * MS), 10 * MS);
	assert_int_equal(rest_of(&overlap, 220 * MS, 230 * MS), 10 * MS);
	assert_int_equal(rest_of(&overlap, 200 * MS, 210 * MS), 0);
}

static void short_kernels_meet_their_jobs_though_the_clocks_differ(void **state)
{
	AUTO(gpu_overlap_release) struct gpu_overlap overlap = {0};
	int64_t rest = 0;

	for (int64_t at = MS; at <= 100 * MS; at += MS)
		gpu_overlap_add_kernel(&overlap, at - 300000, 10000, at + 50000, CARD);
	for (int64_t at = MS; at <= 100 * MS; at += MS)
		rest += rest_of(&overlap, at, at + 12000);
	assert_int_equal(rest, 100 * 2000);
}

static void one_job_may_hold_any_number_of_kernels(void **state)
{
	AUTO(gpu_overlap_release) struct gpu_overlap overlap = {0};
	int64_t count = 3 * GPU_OVERLAP_MAX_KERNELS + 1;

	for (int64_t i = 0; i < count; i++)
		gpu_overlap_add_kernel(&overlap, i * 1000, 900, i * 1000 + 950, CARD);
	assert_true(overlap.credits.count <= GPU_OVERLAP_MAX_KERNELS);
	assert_int_equal(rest_of(&overlap, 0, count * 1000), count * 100);
	gpu_overlap_expire(&overlap, 0);
	assert_int_equal(overlap.credits.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_kernel_pays_for_one_job_only),
		cmocka_unit_test(a_job_just_before_a_kernel_keeps_its_time),
		cmocka_unit_test(other_times_and_devices_are_other_work),
		cmocka_unit_test(short_kernels_meet_their_jobs_though_the_clocks_differ),
		cmocka_unit_test(one_job_may_hold_any_number_of_kernels),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
