// A static executable, which has no .eh_frame_hdr unless asked.
// build: gcc -O2 -fomit-frame-pointer -static -o $OUT $SRC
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
