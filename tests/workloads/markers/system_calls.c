/* Prints the nanoseconds that the cheapest system call takes. */
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

int main(void)
{
	int64_t began = now_ns();

	for (int i = 0; i < 100000; i++)
		getppid();
	printf("%lld\n", (long long)(now_ns() - began) / 100000);
	return 0;
}
