// Usage: spin SECONDS
#include "burn.h"
#include <stdlib.h>

FRAME void hot(double seconds)
{
	BURN(seconds);
}
FRAME int main(int argc, char **argv)
{
	hot(atof(argv[1]));
}
