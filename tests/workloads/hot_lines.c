// work() spends 1/6 of its time on one line, 3/6 on another, 1/6 in the kernel and 1/6 in helper().
#include "burn.h"
#include <fcntl.h>
#include <unistd.h>

static char zeroes[1 << 20];

FRAME void helper(double seconds)
{
	BURN(seconds);
}

FRAME void work(double unit, int fd)
{
	BURN(unit);     // light
	BURN(3 * unit); // heavy
	FOR_CPU_SECONDS(unit)
		if (read(fd, zeroes, sizeof(zeroes)) < 0)
			return;
	helper(unit);
}

FRAME int main(void)
{
	work(0.1, open("/dev/zero", O_RDONLY));
}
