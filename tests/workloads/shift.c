// A service whose parse() takes 20% of the time, and 60% once it gets SIGUSR1.
#include "burn.h"
#include <signal.h>

static volatile sig_atomic_t slowed;

static void slow_down(int number)
{
	slowed = 1;
}

FRAME void parse(double seconds)
{
	BURN(seconds);
}
FRAME void render(double seconds)
{
	BURN(seconds);
}

FRAME int main(void)
{
	signal(SIGUSR1, slow_down);
	FOR_CPU_SECONDS(120) {
		double share = slowed ? 0.6 : 0.2;

		parse(0.037 * share);
		render(0.037 * (1 - share));
	}
}
