/* Seven processes of three generations each call one function 20 times, then the first once more.
 */
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline, noclone)) static void step(void)
{
	usleep(1000);
}

static void live(int generations)
{
	for (int i = 0; i < 2 && generations; i++) {
		if (fork() == 0) {
			live(generations - 1);
			_exit(0);
		}
	}
	for (int i = 0; i < 20; i++)
		step();
	while (wait(NULL) > 0)
		;
}

int main(void)
{
	live(2);
	step();
}
