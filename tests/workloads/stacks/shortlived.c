// 300 processes that each live for 5 ms, as in a build or a shell script.
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 1.5
// expect: 70..100 _start;...;main;child;hot
// expect: 0..2 [incomplete*
#include "burn.h"
#include <sys/wait.h>
#include <unistd.h>

FRAME void hot(void)
{
	BURN(0.005);
}
FRAME void child(void)
{
	hot();
}

FRAME int main(int argc, char **argv)
{
	if (argc > 1) {
		child();
		return 0;
	}
	for (int i = 0; i < 300; i++) {
		if (fork() == 0)
			_exit(execl(argv[0], argv[0], "child", NULL));
		wait(NULL);
	}
}
