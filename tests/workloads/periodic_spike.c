// Idle, but for spike() from 300 to 400 ms of each second of the wall clock, and tick() from 700 to
// 740 ms. Each ends by the wall clock too, so that a busy machine cannot make it late.
#include "burn.h"
#include <stdlib.h>

#define SPIN_UNTIL(second, ms)                                                                     \
	for (struct timespec now_; clock_gettime(CLOCK_REALTIME, &now_),                           \
	                           now_.tv_sec == (second) && now_.tv_nsec < (ms)*1000000L;)       \
		for (int i_ = 0; i_ < 20000; i_++)                                                 \
	__asm__ volatile("")

static void sleep_until(time_t second, long ms)
{
	clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &(struct timespec){second, ms * 1000000}, 0);
}

FRAME void spike(time_t second)
{
	SPIN_UNTIL(second, 399);
}

FRAME void tick(time_t second)
{
	SPIN_UNTIL(second, 739);
}

FRAME int main(int argc, char **argv)
{
	time_t first = time(NULL) + 1;

	for (time_t second = first; second < first + atoi(argv[1]); second++) {
		sleep_until(second, 301);
		spike(second);
		sleep_until(second, 701);
		tick(second);
	}
}
