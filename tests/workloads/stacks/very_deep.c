// Two thousand frames are within the depth limit.
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 0.5
// expect: 95..100 _start;...;main;descend{2000};hot
#include "burn.h"

#ifndef SECONDS
#define SECONDS 0.5
#endif

FRAME void hot(void)
{
	BURN(SECONDS);
}

FRAME void descend(int depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		hot();
}

FRAME int main(void)
{
	descend(2000);
}
