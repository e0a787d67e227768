// Burns SECONDS in a function called NAME, under a frame of PAD bytes: like code, unlike rules.
#include "burn.h"

FRAME void NAME(void)
{
	volatile char pad[PAD];

	pad[0] = 0;
	BURN(SECONDS);
}

FRAME int main(void)
{
	NAME();
}
