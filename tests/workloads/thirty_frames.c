// Usage: thirty_frames ROUNDS. A fixed amount of work, about thirty frames down.
#include "burn.h"
#include <stdlib.h>

FRAME static unsigned long leaf(unsigned long x)
{
	for (int i = 0; i < 20000; i++)
		x = x * 6364136223846793005UL + (x >> 29);
	return x;
}

#define LEVEL(name, callee)                                                                        \
	FRAME static unsigned long name(unsigned long x)                                           \
	{                                                                                          \
		volatile unsigned long local[6] = {x};                                             \
		return callee(local[0]) + 1;                                                       \
	}
#define FIVE_LEVELS(name, callee)                                                                  \
	LEVEL(name##1, callee)                                                                     \
	LEVEL(name##2, name##1)                                                                    \
	LEVEL(name##3, name##2) LEVEL(name##4, name##3) LEVEL(name, name##4)

FIVE_LEVELS(a, leaf)
FIVE_LEVELS(b, a)
FIVE_LEVELS(c, b)
FIVE_LEVELS(d, c)
FIVE_LEVELS(e, d)

int main(int argc, char **argv)
{
	unsigned long x = 1;

	for (long rounds = atol(argv[1]); rounds > 0; rounds--)
		x = e(x);
	return x == 42;
}
