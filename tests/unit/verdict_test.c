/* A short run of the simulations of `make bench`. */
#include "unit.h"

#include "simulation.h"

static const struct scenario five_bursty_minutes = {
	.windows = 30, .samples = 3920, .bursty = true, .from = 0.01, .to = 0.01};

TEST(at_most_one_in_twenty_equal_pairs_raises_an_alarm)
{
	assert_in_range(simulate(&five_bursty_minutes, 300, 1).alarms, 0, 15);
}

TEST(a_minute_holds_few_bursts_and_raises_no_more_alarms)
{
	struct scenario minute = five_bursty_minutes;

	minute.windows = 6;
	assert_in_range(simulate(&minute, 300, 1).alarms, 0, 15);
}

TEST(one_to_two_percent_is_found_nine_times_in_ten)
{
	struct scenario slowed = five_bursty_minutes;

	slowed.to = 0.02;
	assert_in_range(simulate(&slowed, 300, 1).found, 270, 300);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(at_most_one_in_twenty_equal_pairs_raises_an_alarm),
		cmocka_unit_test(a_minute_holds_few_bursts_and_raises_no_more_alarms),
		cmocka_unit_test(one_to_two_percent_is_found_nine_times_in_ten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
