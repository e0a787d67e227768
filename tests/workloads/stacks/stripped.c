// Each function of a stripped file keeps one name of its own, and a PLT stub is named for its target.
// build: gcc -O2 -fomit-frame-pointer -fno-builtin -s -o $OUT $SRC
// cpu: 0.5
// expect: 97..100 __libc_start_main;...;[stripped+0x*];[stripped+0x*]
// expect: 2..70 [stripped+0x*];labs@plt
// expect: 2..90 [stripped+0x*];labs
#include "burn.h"
#include <stdlib.h>

FRAME void hot(void)
{
	FOR_CPU_SECONDS(0.5)
		for (long i = 0; i < 100000; i++)
			__asm__ volatile("" : : "r"(labs(i)));
}

FRAME int main(void)
{
	hot();
}
