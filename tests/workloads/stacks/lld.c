// Linked by lld, whose code segment's address and file offset differ.
// needs: clang ld.lld
// build: clang -O2 -fomit-frame-pointer -fuse-ld=lld -o $OUT $SRC
// cpu: 1
// expect: 97..100 _start;...;main;outer;hot
#include "burn.h"

FRAME void hot(void)
{
	BURN(1);
}
FRAME void outer(void)
{
	hot();
}
FRAME int main(void)
{
	outer();
}
