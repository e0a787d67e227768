// musl has no CFI for its own code: its start, its threads, its callbacks or its signal return.
// needs: musl-gcc
// build: musl-gcc -O2 -o dynamic $SRC && musl-gcc -O2 -static -o static $SRC
// run: sh -c './dynamic; ./static'
// cpu: 0.8
// expect: 42..56 _start;...;main;...;compare;hot
// expect: 42..56 worker;...;handler;hot
// expect: 0..2 [incomplete*
// On arm64, musl's _start jumps on and leaves no frame, and a stripped musl's threads have no root.
// arm64-expect: 42..56 main;...;compare;hot
// arm64-expect: 42..56 worker;...;handler;hot
// arm64-expect: 0..1 static;[incomplete*
// arm64-expect: 0..1 [incomplete*;...;main
#include "burn.h"
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

FRAME void hot(void)
{
	BURN(0.2);
}
FRAME int compare(const void *a, const void *b)
{
	return hot(), 0;
}
FRAME void handler(int number)
{
	hot();
}
FRAME void *worker(void *unused)
{
	return raise(SIGUSR1), unused;
}

FRAME int main(void)
{
	pthread_t thread;

	signal(SIGUSR1, handler);
	pthread_create(&thread, NULL, worker, NULL);
	pthread_join(thread, NULL);
	qsort((int[]){2, 1}, 2, sizeof(int), compare);
}
