// Built with frame pointers and no unwind information at all.
// build: gcc -O2 -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables -o $OUT $SRC
// cpu: 0.5
// expect: 97..100 _start;...;main;outer;hot
#include "burn.h"

FRAME void hot(void)
{
	BURN(0.5);
}
FRAME void outer(void)
{
	hot();
}
FRAME int main(void)
{
	outer();
}
