// A program that runs from a memfd, and so has no path at all.
// build: gcc -O2 -o inner $CPATH/spin.c && gcc -O2 -o $OUT $SRC
// cpu: 0.4
// expect: 95..100 _start;...;main;hot
#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

int main(void)
{
	int fd = memfd_create("ghost", MFD_CLOEXEC);

	sendfile(fd, open("inner", O_RDONLY), NULL, 1 << 30);
	return fexecve(fd, (char *[]){"ghost", "0.4", NULL}, environ);
}
