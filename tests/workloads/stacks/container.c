// In its own PID and mount namespaces, from a file that the host cannot see by name.
// needs: unshare
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC && mkdir inside
// run: unshare --pid --fork --mount-proc sh -c "mount -t tmpfs none inside && cp $OUT inside/boxed && exec inside/boxed"
// cpu: 1.5
// expect: 95..100 boxed;_start;...;main;hot
#include "burn.h"

FRAME void hot(void)
{
	BURN(1.5);
}
FRAME int main(void)
{
	hot();
}
