// Usage: many_binaries PROGRAM FIRST COUNT. Runs COUNT distinct copies of PROGRAM for 3 ms each,
// and deletes each one as soon as it has ended.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int original = open(argv[1], O_RDONLY);

	for (int i = atoi(argv[2]), end = i + atoi(argv[3]); i < end; i++) {
		char name[32];
		int copy;

		snprintf(name, sizeof(name), "./copy%d", i);
		copy = open(name, O_WRONLY | O_CREAT, 0700);
		sendfile(copy, original, &(off_t){0}, 1 << 30);
		dprintf(copy, "%d", i);
		close(copy);
		if (fork() == 0)
			_exit(execl(name, name, "0.003", NULL));
		wait(NULL);
		unlink(name);
	}
}
