// Usage: spin SECONDS
#include "burn.h"
#include <stdlib.h>

FRAME void hot(double seconds)
{
	BURN(seconds);
}
FRAME int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	hot(atof(argv[1]));
}
