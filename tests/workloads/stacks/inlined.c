// Stripped, and linked by name to compressed debug information: inlined calls are frames.
// needs: objcopy
// build: gcc -O2 -g -gz -fomit-frame-pointer -o $OUT $SRC
// build: objcopy --only-keep-debug $OUT $OUT.debug
// build: objcopy --strip-all --add-gnu-debuglink=$OUT.debug $OUT
// cpu: 0.5
// expect: 90..100 _start;...;main;called;first;second
#include "burn.h"

static inline __attribute__((always_inline)) void second(void)
{
	BURN(0.5);
}
static inline __attribute__((always_inline)) void first(void)
{
	second();
}
FRAME void called(void)
{
	first();
}
FRAME int main(void)
{
	called();
}
