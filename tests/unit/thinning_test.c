#include "unit.h"

#include "bpf/thinning.h"
#include "collect/sampling/types.h"

#define INTERVAL 1000000

static uint64_t seed = 1;
static int crowded;

static inline __u64 thinning_random(void)
{
	return random_next(&seed) >> 32;
}

static inline int thinning_is_crowded(void)
{
	return crowded;
}

struct stream {
	struct thinner thinner;
	uint64_t now, samples;
};

static uint64_t feed(struct stream *stream, uint64_t steps, uint64_t units, uint64_t gap)
{
	uint64_t sum = 0;

	while (steps--) {
		uint64_t weight =
			thinner_take(&stream->thinner, units, stream->now += gap, INTERVAL);

		stream->samples += weight > 0;
		sum += weight;
	}
	return sum;
}

TEST(a_trickle_is_exact_even_after_a_storm)
{
	struct stream stream = {0};

	assert_int_equal(feed(&stream, 5000, 1, 2ULL * INTERVAL), 5000);
	assert_int_equal(stream.samples, 5000);
	(void)feed(&stream, 1000000, 1, 500);
	stream.now += 10000ULL * INTERVAL;
	assert_int_equal(feed(&stream, 7, 1, 2ULL * INTERVAL), 7);
}

TEST(a_storm_keeps_its_total_and_the_rate)
{
	for (uint64_t steps = 1000; steps <= 10000000; steps *= 10) {
		struct stream stream = {0};

		assert_in_range(feed(&stream, steps, 1, 1000), steps - steps / 250 - 30,
		                steps + steps / 250 + 30);
		assert_true(stream.samples <= stream.now / INTERVAL + 1500);
	}
}

/* What follows a storm, or comes in step with it, must get neither more nor less than its own. */
TEST(no_step_is_favoured)
{
	enum {
		TRIALS = 4000
	};
	uint64_t small = 0, large = 0, tail = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		struct stream stream = {0};

		crowded = trial % 2;
		for (int round = 0; round < 200; round++) {
			small += feed(&stream, 3, 1, 1000);
			large += feed(&stream, 1, round % 50 ? 16 : 512, 1000);
		}
		tail += feed(&stream, 200, 1, 1000);
	}
	crowded = 0;
	assert_in_range(small / TRIALS, 590, 610);
	assert_in_range(large / TRIALS, 5170, 5198);
	assert_in_range(tail / TRIALS, 188, 212);
}

TEST(commas_between_slashes_belong_to_the_event)
{
	const char *list = "event:cpu/event=0x3c,umask=1/u,memory";
	struct sampled_types types = {0};
	struct error err;

	for (int twice = 0; twice < 2; twice++)
		assert_int_equal(sampled_types_add(&types, list, types_word_length(list), &err), 1);
	assert_int_equal(types.event_count, 1);
	assert_string_equal(types.events[0], "event:cpu/event=0x3c,umask=1/u");
	assert_int_equal(sampled_types_add(&types, "memoryx", 7, &err), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_trickle_is_exact_even_after_a_storm),
		cmocka_unit_test(a_storm_keeps_its_total_and_the_rate),
		cmocka_unit_test(no_step_is_favoured),
		cmocka_unit_test(commas_between_slashes_belong_to_the_event),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
