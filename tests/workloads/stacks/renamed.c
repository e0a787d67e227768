// One pid, two programs: samples after exec belong to the new name and the new code.
// build: gcc -O2 -fomit-frame-pointer -no-pie -DNAME=before -DNEXT='"./second"' -o $OUT $SRC
// build: gcc -O2 -fomit-frame-pointer -no-pie -DNAME=after -o second $SRC
// cpu: 1
// expect: 46..54 renamed;_start;...;main;before
// expect: 46..54 second;_start;...;main;after
#include "burn.h"
#include <unistd.h>

FRAME void NAME(void)
{
	BURN(0.5);
}

FRAME int main(void)
{
	NAME();
#ifdef NEXT
	return execl(NEXT, NEXT, NULL);
#endif
}
