// Time in the kernel, with the user stack that asked for it underneath.
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 1
// expect: 90..100 _start;...;main;drain;*read*;...;*read*_[k]
#include "burn.h"
#include <fcntl.h>
#include <unistd.h>

static char buffer[1 << 20];

FRAME int drain(int fd)
{
	return read(fd, buffer, sizeof buffer) < 0;
}

FRAME int main(void)
{
	int fd = open("/dev/urandom", O_RDONLY);
	FOR_CPU_SECONDS(1)
		if (drain(fd))
			return 1;
}
