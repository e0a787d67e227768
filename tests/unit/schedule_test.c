#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "collect/schedule.h"

#define SECONDS 200

/* The model spells out each second. */
TEST(a_schedule_agrees_with_its_seconds_spelled_out)
{
	uint64_t seed = 5;

	for (int round = 0; round < 500; round++) {
		bool model[2 * SECONDS] = {0}, is_endless = false;
		struct schedule schedule = {0};
		size_t at = 0;

		for (int left = 1 + (int)random_below(&seed, 4); left > 0 && !is_endless; left--) {
			unsigned delay = random_below(&seed, 3),
				 length = 1 + random_below(&seed, 4);
			unsigned repeat = random_below(&seed, 5);
			struct error err;
			char text[64];

			(void)snprintf(text, sizeof(text), "%u:%u000ms:%u", delay, length, repeat);
			assert_int_equal(schedule_add(&schedule, text, &err), 0);
			is_endless = !repeat;
			for (unsigned i = 0; i < (repeat ?: COUNT_OF(model)) * (delay + length) &&
			                     at < COUNT_OF(model);
			     i++)
				model[at++] = i % (delay + length) >= delay;
		}
		for (int64_t second = 0; second < SECONDS; second++) {
			int64_t until, change = second;

			while (change < (int64_t)COUNT_OF(model) && model[change] == model[second])
				change++;
			assert_int_equal(
				schedule_is_on(&schedule, second * NS_PER_SECOND + round, &until),
				model[second]);
			assert_int_equal(until, change == COUNT_OF(model) ? INT64_MAX
			                                                  : change * NS_PER_SECOND);
		}
	}
}

TEST(no_schedule_is_always_on_and_a_long_one_does_not_overflow)
{
	struct schedule schedule = {0};
	struct error err;
	int64_t until;

	assert_true(schedule_is_on(&schedule, NS_PER_DAY, &until));
	assert_int_equal(until, INT64_MAX);
	assert_int_equal(schedule_add(&schedule, "0.5:1.5:1, 0:1y:1000000000 1:1:1", &err), 0);
	assert_true(schedule_is_on(&schedule, 500 * NS_PER_MS, &until));
	assert_int_equal(until, INT64_MAX);
}

TEST(a_wrong_schedule_is_told_what_to_write)
{
	static const char *const cases[][2] = {
		{"", "write DELAY:"},        {"1:2", "write DELAY:"},   {"1:2:3:4", "write DELAY:"},
		{":1:1", "a DELAY"},         {"-1:1:1", "a DELAY"},     {"2y:1:1", "a DELAY"},
		{"1:0:1", "a DURATION"},     {"1:1ms:1", "a DURATION"}, {"1:1x:1", "a DURATION"},
		{"1:1:", "as REPEAT"},       {"1:1:-1", "as REPEAT"},   {"1:1:1.5", "as REPEAT"},
		{"1:1:0,1:1:1", "for ever"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct schedule schedule = {0};
		struct error err;

		assert_int_equal(schedule_add(&schedule, cases[i][0], &err), -EINVAL);
		assert_non_null(strstr(err.message, cases[i][1]));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_schedule_agrees_with_its_seconds_spelled_out),
		cmocka_unit_test(no_schedule_is_always_on_and_a_long_one_does_not_overflow),
		cmocka_unit_test(a_wrong_schedule_is_told_what_to_write),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
