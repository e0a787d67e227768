/* 300 parallel regions, each with another inside, then tasks. Its workers idle for 200 ms. */
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

static int64_t inner;
static volatile int done;

static __attribute__((noinline)) void filter(void)
{
#pragma omp parallel num_threads(1)
	{
		int64_t began = now_ns();

		spin_us(300);
		inner += now_ns() - began;
	}
	done++;
}

static __attribute__((noinline)) void decode(void)
{
#pragma omp parallel num_threads(2)
	{
		spin_us(50);
#pragma omp for schedule(dynamic)
		for (int i = 0; i < 2; i++)
			spin_us(10);
		spin_us(50);
#pragma omp master
		filter();
	}
	done++;
}

static __attribute__((noinline)) void spawn(void)
{
#pragma omp task
	spin_us(100);
	done++;
}

int main(void)
{
	for (int frame = 0; frame < 300; frame++)
		decode();
	usleep(200000);
#pragma omp parallel num_threads(2)
#pragma omp single
	for (int i = 0; i < 20; i++)
		spawn();
	printf("%lld\n", (long long)inner);
	return 0;
}
