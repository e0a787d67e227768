// A program whose parse() takes the PARSE_SHARE of its time that it was built with.
#include "burn.h"

FRAME void parse(double seconds)
{
	BURN(seconds);
}

FRAME void render(double seconds)
{
	BURN(seconds);
}

FRAME int main(void)
{
	FOR_CPU_SECONDS(1.6) {
		parse(0.011 * PARSE_SHARE);
		render(0.011 * (1 - PARSE_SHARE));
	}
}
