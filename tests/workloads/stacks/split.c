// A 60/30/10 split, built as distributions build: optimised, with no frame pointers.
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 2
// expect: 57..63 split;_start;...;main;work;heavy
// expect: 27..33 split;_start;...;main;work;medium
// expect: 8..12 split;_start;...;main;work;light
#include "burn.h"

FRAME void heavy(void)
{
	BURN(0.12);
}
FRAME void medium(void)
{
	BURN(0.06);
}
FRAME void light(void)
{
	BURN(0.02);
}
FRAME void work(void)
{
	heavy(), medium(), light();
}

FRAME int main(void)
{
	for (int i = 0; i < 10; i++)
		work();
}
