//go:build cgo
// +build cgo

#include <pthread.h>

void innerGo(void);
void enter_c(void);
void call_back(void);
void start_thread(void);

static volatile unsigned sink;

__attribute__((noinline)) void burn_in_c(void)
{
	for (unsigned i = 0; i < 200000; i++)
		sink += i;
}

void enter_c(void)
{
	burn_in_c();
	sink++;
}

void call_back(void)
{
	innerGo();
	sink++;
}

static void *thread_main(void *unused)
{
	for (int i = 0; i < 10; i++)
		call_back();
	return unused;
}

void start_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, thread_main, NULL) == 0)
		pthread_join(thread, NULL);
}
