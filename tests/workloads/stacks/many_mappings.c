// Work spread over three thousand mappings of the program's own code.
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 1
// expect: 93..100 _start;...;main;count_down
// expect: 0..1 [incomplete*
#include "burn.h"
#include <fcntl.h>
#include <sys/mman.h>

#define COPIES 3000
extern char __ehdr_start[];

FRAME void count_down(long count)
{
	while (count--)
		__asm__ volatile("");
}

FRAME int main(int argc, char **argv)
{
	long offset = (char *)count_down - __ehdr_start;
	int fd = open(argv[0], O_RDONLY);
	static char *copies[COPIES];

	for (int i = 0; i < COPIES; i++)
		copies[i] =
			mmap(NULL, 8192, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, offset & -4096);
	FOR_CPU_SECONDS(1)
		for (int i = 0; i < COPIES; i++)
			((void (*)(long))(copies[i] + offset % 4096))(50000);
}
