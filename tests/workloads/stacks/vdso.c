// Time in the vDSO, which has no file.
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 1
// expect: 97..100 _start;...;main;poll_clock
// expect: 70..100 poll_clock;*clock_gettime*
#include "burn.h"

FRAME void poll_clock(void)
{
	struct timespec now;
	for (int i = 0; i < 100000; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME int main(void)
{
	FOR_CPU_SECONDS(1)
		poll_clock();
}
