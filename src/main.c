#include <fcntl.h>
#include <unistd.h>

#include "cli/command.h"

int main(int argc, char **argv)
{
	(void)argc;
	/* Started without one of the three, we would print into whatever file took its number. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return EXIT_FAILURE;
	return command_main(argv);
}
