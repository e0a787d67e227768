/* Usage: deep-stack DEPTH SECONDS   Recurses, computes, then calls the kernel. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

static volatile unsigned long sink;

static FRAME void compute(void)
{
	for (int i = 0; i < 1000000; i++)
		sink += i;
}

static FRAME void read_zeros(int fd)
{
	static char zeros[1 << 22];

	if (read(fd, zeros, sizeof(zeros)) < 0)
		err(1, "cannot read /dev/zero");
}

static FRAME void work(int seconds)
{
	int fd = open("/dev/zero", O_RDONLY);

	while (clock() < seconds * CLOCKS_PER_SEC / 2)
		compute();
	while (clock() < seconds * CLOCKS_PER_SEC)
		read_zeros(fd);
}

static FRAME void recurse(int depth, int seconds)
{
	if (depth > 1)
		recurse(depth - 1, seconds);
	else
		work(seconds);
	sink++;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: deep-stack DEPTH SECONDS");
	recurse(atoi(argv[1]), atoi(argv[2]));
	return 0;
}
