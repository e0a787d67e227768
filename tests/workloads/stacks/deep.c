// Five hundred frames of recursion, 60 KiB of stack.
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 2
// expect: 95..100 _start;...;main;descend{500};hot
#include "burn.h"

FRAME void hot(void)
{
	BURN(2);
}

FRAME void descend(int depth)
{
	volatile char local[100];
	local[0] = 0;
	if (depth > 1)
		descend(depth - 1);
	else
		hot();
	local[1] = local[0];
}

FRAME int main(void)
{
	descend(500);
}
