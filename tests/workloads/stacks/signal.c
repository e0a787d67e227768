// Work inside a signal handler: the walk goes on through the signal frame.
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 1
// expect: 97..100 _start;...;main;interrupted;...;handler;hot
#include "burn.h"
#include <signal.h>

FRAME void hot(void)
{
	BURN(1);
}
FRAME void handler(int number)
{
	hot();
}
FRAME void interrupted(void)
{
	raise(SIGUSR1);
}

FRAME int main(void)
{
	signal(SIGUSR1, handler);
	interrupted();
}
