// A realigned frame of variable size, whose unwind rule is a DWARF expression.
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 1
// expect: 97..100 _start;...;main;realigned;hot
#include "burn.h"

FRAME void hot(char *a, char *b)
{
	BURN(1);
}

FRAME void realigned(int size)
{
	_Alignas(64) char aligned[64];
	char variable[size];
	hot(aligned, variable);
}

FRAME int main(int argc, char **argv)
{
	realigned(100 * argc);
}
