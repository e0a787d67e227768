// CFI that is wrong, so that the return address reads as 0. That is not the end of the stack.
// build: gcc -O2 -o $OUT $SRC
// cpu: 0.3
// expect: 90..100 null_return;[incomplete: address not mapped];careless
#include "burn.h"

FRAME void careless(long count)
{
#ifdef __aarch64__
	__asm__ volatile("mov x9,x30; mov x30,0; 1: subs %0,%0,1; b.ne 1b; mov x30,x9"
	                 : "+r"(count)
	                 :
	                 : "x9");
#else
	__asm__ volatile("push $0; 1: dec %0; jnz 1b; add $8,%%rsp" : "+r"(count));
#endif
}

FRAME void below_the_top(void)
{
	volatile char pad[1024];
	FOR_CPU_SECONDS(0.3)
		careless(1000000 + (pad[0] = 0));
}

FRAME int main(void)
{
	below_the_top();
}
