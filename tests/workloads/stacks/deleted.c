// The executable is deleted while it runs, as in an upgrade.
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 1
// expect: 97..100 _start;...;main;hot
#include "burn.h"
#include <unistd.h>

FRAME void hot(void)
{
	BURN(1);
}

FRAME int main(int argc, char **argv)
{
	unlink(argv[0]);
	hot();
}
