// A fixed-address executable.
// build: gcc -O2 -fomit-frame-pointer -no-pie -fno-pie -o $OUT $SRC
// cpu: 1
// expect: 97..100 _start;...;main;outer;hot
#include "burn.h"

FRAME void hot(void)
{
	BURN(1);
}
FRAME void outer(void)
{
	hot();
}
FRAME int main(void)
{
	outer();
}
