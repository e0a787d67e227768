// Once told to on stdin, makes more mapping events than any buffer holds, and then becomes argv[1].
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	puts("ready");
	fflush(stdout);
	getchar();
	for (int i = 0; i < 30000; i++)
		munmap(mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
	puts("flooded");
	fflush(stdout);
	return execv(argv[1], argv + 1);
}
