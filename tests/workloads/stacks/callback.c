// Our code, called back from inside the system's stripped C library.
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 1
// expect: 95..100 _start;...;main;sort;...;compare
#include "burn.h"
#include <stdlib.h>

FRAME int compare(const void *a, const void *b)
{
	BURN(0.005);
	return *(const int *)a - *(const int *)b;
}

FRAME void sort(void)
{
	int values[16];
	for (int i = 0; i < 16; i++)
		values[i] = i * 7 % 16;
	qsort(values, 16, sizeof *values, compare);
}

FRAME int main(void)
{
	FOR_CPU_SECONDS(1)
		sort();
}
