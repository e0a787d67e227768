/* Prints, as JSON, how often simulated pairs of ranges raise an alarm and show a planted change. */
#include <stdio.h>

#include "tests/unit/simulation.h"

int main(int argc, char **argv)
{
	struct scenario scenario;
	struct outcome outcome;

	if (argc != 7) {
		(void)fputs("usage: verdicts_bench PAIRS WINDOWS SAMPLES [bursty,drifts,history] "
		            "FROM TO\n",
		            stderr);
		return 2;
	}
	scenario = (struct scenario){
		.windows = (int)strtol(argv[2], NULL, 10),
		.samples = strtod(argv[3], NULL),
		.bursty = strstr(argv[4], "bursty") != NULL,
		.drifts = strstr(argv[4], "drifts") != NULL,
		.has_history = strstr(argv[4], "history") != NULL,
		.from = strtod(argv[5], NULL),
		.to = strtod(argv[6], NULL),
	};
	outcome = simulate(&scenario, (int)strtol(argv[1], NULL, 10), 3);
	return printf("{\"alarms\": %d, \"found\": %d}\n", outcome.alarms, outcome.found) < 0;
}
