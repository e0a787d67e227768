#include "unit.h"

#include <math.h>

#include "query/statistics.h"

static void assert_near(double value, double expected, double tolerance)
{
	if (!(fabs(value - expected) <= tolerance))
		fail_msg("%.12g is not %.12g", value, expected);
}

TEST(students_tails_match_their_closed_forms)
{
	for (int step = 0; step < 400; step++) {
		double t = step * step / 100.0;

		assert_near(student_tails(t, 1), 1 - 2 * atan(t) / M_PI, 1e-10);
		assert_near(student_tails(-t, 2), 1 - t / sqrt(2 + t * t), 1e-10);
		assert_near(student_tails(t, 1e6), erfc(t / M_SQRT2), 1e-5);
	}
	assert_near(student_tails(INFINITY, 5), 0, 0);
}

TEST(critical_values_match_the_tables)
{
	assert_near(student_critical(0.05, 1), 12.706, 0.001);
	assert_near(student_critical(0.05, 5), 2.571, 0.001);
	assert_near(student_critical(0.01, 10), 3.169, 0.001);
	assert_near(student_critical(0.001, 30), 3.646, 0.001);
}

TEST(welchs_test_matches_a_case_worked_by_hand)
{
	/* Variances of the means: 2.5 / 5 and 4 / 3. */
	struct estimate change =
		welch_difference(ratio_estimate((double[]){1, 2, 3, 4, 5}, NULL, 5),
	                         ratio_estimate((double[]){6, 8, 10}, NULL, 3));

	assert_near(change.mean, 5, 1e-12);
	assert_near(change.variance, 11.0 / 6, 1e-12);
	assert_near(change.freedom, 484.0 / 137, 1e-12);
	assert_near(estimate_p_value((struct estimate){2 * 2.571, 4, 5}), 0.05, 1e-4);
	assert_near(estimate_p_value((struct estimate){0, 0, 5}), 1, 0);
}

TEST(a_ratio_varies_only_as_far_as_its_parts_leave_their_wholes)
{
	struct estimate level = ratio_estimate((double[]){1, 5, 2}, (double[]){10, 50, 20}, 3);
	struct estimate uneven = ratio_estimate((double[]){1, 7}, (double[]){10, 30}, 2);

	assert_near(level.mean, 0.1, 1e-15);
	assert_near(level.variance, 0, 1e-30);
	assert_near(uneven.mean, 0.2, 1e-15);
	assert_near(uneven.variance, 2 * 2.0 / 1600, 1e-15);
}

TEST(q_values_keep_their_places_and_never_fall_with_rank)
{
	double values[] = {0.04, 0.001, 0.9, 0.03, 0.035};
	const double expected[] = {0.05, 0.005, 0.9, 0.05, 0.05};

	assert_int_equal(benjamini_hochberg(values, 5), 0);
	for (int i = 0; i < 5; i++)
		assert_near(values[i], expected[i], 1e-12);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(students_tails_match_their_closed_forms),
		cmocka_unit_test(critical_values_match_the_tables),
		cmocka_unit_test(welchs_test_matches_a_case_worked_by_hand),
		cmocka_unit_test(a_ratio_varies_only_as_far_as_its_parts_leave_their_wholes),
		cmocka_unit_test(q_values_keep_their_places_and_never_fall_with_rank),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
