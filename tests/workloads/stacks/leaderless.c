// The main thread exits first, which empties /proc/PID/maps while the process works on.
// build: gcc -O2 -fomit-frame-pointer -pthread -o $OUT $SRC
// cpu: 1
// expect: 97..100 worker;hot
// expect: 0..1 [incomplete*
#include "burn.h"
#include <pthread.h>

#ifndef SECONDS
#define SECONDS 1
#endif

FRAME void hot(void)
{
	BURN(SECONDS);
}

FRAME void *worker(void *unused)
{
	hot();
	return unused;
}

int main(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, worker, NULL);
	pthread_exit(NULL);
}
