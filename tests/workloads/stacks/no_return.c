// A call that is its function's last instruction returns to the first byte of the next one.
// build: gcc -O2 -fomit-frame-pointer -fno-toplevel-reorder -fno-reorder-functions -falign-functions=1 -o $OUT $SRC
// cpu: 0.4
// expect: 97..100 _start;...;main;doomed;last_words
// expect: 0..0 neighbour
#include "burn.h"
#include <unistd.h>

__attribute__((noreturn, noipa)) void last_words(void)
{
	BURN(0.4);
	_exit(0);
}

__attribute__((noipa)) void doomed(void)
{
	last_words();
}
__attribute__((noipa)) int neighbour(int x)
{
	return x + 1;
}
int main(void)
{
	return doomed(), 1;
}
