/*
 * A service under bursty load, on a small part of one core. check_token() is about 1% of its work
 * for CALM seconds, and costs twice as much for SLOWED more. Prints the Unix time of the change.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KINDS 8
/* A chain of multiplications in a register: a loop through memory changes its speed by itself. */
#define WORK(name, steps)                                                                          \
	static __attribute__((noipa)) void name(double scale)                                      \
	{                                                                                          \
		uint64_t value = state;                                                            \
                                                                                                   \
		for (long i = (long)((steps)*scale); i > 0; i--)                                   \
			value = value * 6364136223846793005U + __LINE__;                           \
		state = value;                                                                     \
	}

static volatile uint64_t state;

WORK(parse_request, 200000)
WORK(query_index, 250000)
WORK(render_page, 200000)
WORK(compress_reply, 150000)
WORK(write_log, 100000)
WORK(update_cache, 60000)
WORK(count_metrics, 30000)
WORK(check_token, 10000)

static __attribute__((noipa)) void handle_request(const double *mix, double token_cost)
{
	parse_request(mix[0]);
	check_token(mix[1] * token_cost);
	query_index(mix[2]);
	render_page(mix[3]);
	compress_reply(mix[4]);
	write_log(mix[5]);
	update_cache(mix[6]);
	count_metrics(mix[7]);
	state++;
}

/* Once a second: a level of 1 that forgets its past in about 30 s. */
static void wander(double *level, double deviation)
{
	*level += (1 - *level) / 30 + deviation * 0.88 * (drand48() - 0.5);
}

int main(int argc, char **argv)
{
	double mix[KINDS] = {1, 1, 1, 1, 1, 1, 1, 1}, load = 1;
	time_t now = time(NULL), change, end;

	if (argc != 3) {
		(void)fputs("usage: bursty_service CALM SLOWED\n", stderr);
		return 2;
	}
	change = now + strtol(argv[1], NULL, 10);
	end = change + strtol(argv[2], NULL, 10);
	(void)printf("%lld\n", (long long)change);
	(void)fflush(stdout);
	srand48(1);
	while (now < end) {
		struct timespec pause = {
			.tv_nsec = (long)(2e7 * drand48() / (load > 0.2 ? load : 0.2))};

		handle_request(mix, now < change ? 1 : 2);
		nanosleep(&pause, NULL);
		for (; now < time(NULL); now++) {
			wander(&load, 0.25);
			for (int kind = 0; kind < KINDS; kind++)
				wander(&mix[kind], 0.15);
		}
	}
	return 0;
}
