// Children that never exec, from fork and vfork; vfork keeps its return address in a register.
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 1
// expect: 25..50 _start;...;main;by_fork;hot
// expect: 25..50 _start;...;main;by_vfork;hot
// expect: 0.5..30 _start;...;main;by_vfork;*vfork
// expect: 0..0.5 [incomplete*
#include "burn.h"
#include <sys/wait.h>
#include <unistd.h>

FRAME void hot(void)
{
	BURN(0.005);
}

FRAME void by_fork(void)
{
	if (fork() == 0)
		hot(), _exit(0);
	wait(NULL);
}

FRAME void by_vfork(int works)
{
	if (vfork() == 0) {
		if (works)
			hot();
		_exit(0);
	}
	wait(NULL);
}

FRAME int main(void)
{
	for (int i = 0; i < 100; i++) {
		by_fork();
		for (int j = 0; j < 20; j++)
			by_vfork(j == 0);
	}
}
