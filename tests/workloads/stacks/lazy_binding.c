// Every call goes through the PLT into the dynamic linker, whose CFA is in rbx. lld's PLT has no CFI.
// needs: ld.lld
// build: gcc -O2 -fno-builtin -z lazy -o by_ld $SRC && gcc -O2 -fno-builtin -z lazy -fuse-ld=lld -o by_lld $SRC
// run: env LD_BIND_NOT=1 sh -c './by_ld; ./by_lld'
// cpu: 1
// expect: 97..100 _start;...;main;caller
// expect: 0..0.3 [incomplete*
#include "burn.h"
#include <stdlib.h>

FRAME void caller(void)
{
	for (long i = 0; i < 10000; i++)
		__asm__ volatile("" : : "r"(labs(i)));
}

FRAME int main(void)
{
	FOR_CPU_SECONDS(0.5)
		caller();
}
