// Exceptions and longjmp rewrite the stack. A sample is whole, or cut where that happens.
// build: g++ -O2 -o $OUT $SRC
// flags: --freq 4999
// cpu: 0.6
// expect: 97..100 _start;...;main
// expect: 0..0 [incomplete*;...;main
// expect: 0..0 [incomplete*;...;thrower*
// expect: 0..0 jumps;thrower*
// expect: 0..0 jumps;_Unwind*
// On arm64, the CFI of glibc's longjmp does not tell where the stack pointer will be.
// arm64-expect: 80..100 _start;...;main
// arm64-expect: 0..0 [incomplete*;...;main
// arm64-expect: 0..0 jumps;thrower*
// arm64-expect: 0..0 jumps;_Unwind*
// arm64-expect: 0..0.5 [incomplete*;*;*;*
#include "burn.h"
#include <csetjmp>

struct Guard {
	FRAME ~Guard()
	{
	}
};

static jmp_buf buffer;

FRAME void thrower(int depth)
{
	Guard guard;
	if (depth == 0)
		throw 1;
	thrower(depth - 1);
}

FRAME void jumper()
{
	longjmp(buffer, 1);
}

FRAME void jump_often()
{
	for (volatile int i = 0; i < 1000; i = i + 1)
		if (!setjmp(buffer))
			jumper();
}

int main()
{
	FOR_CPU_SECONDS(0.6) {
		jump_often();
		try {
			thrower(3);
		} catch (int) {
		}
	}
}
