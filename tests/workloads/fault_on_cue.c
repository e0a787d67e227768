/* Usage: fault_on_cue PAGES. For each line on stdin, a thread, a child that was there from the start
 * and a new child each touch PAGES fresh pages. It says "ready" whenever it waits. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t pages;
static int cues[2][2], done[2];

static void touch(void)
{
	size_t size = pages * getpagesize();
	volatile char *memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	(void)madvise((void *)memory, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += getpagesize())
		memory[at] = 1;
	(void)munmap((void *)memory, size);
}

static void *work(void *context)
{
	const int *cue = context;
	char byte;

	(void)prctl(PR_SET_NAME, cue == cues[0] ? "old-child" : "old-thread");
	while (write(done[1], "", 1) == 1 && read(cue[0], &byte, 1) == 1)
		touch();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	char line[16];

	if (argc != 2 || pipe(cues[0]) < 0 || pipe(cues[1]) < 0 || pipe(done) < 0)
		return 2;
	pages = strtoul(argv[1], NULL, 10);
	if (fork() == 0) {
		(void)close(cues[0][1]);
		_exit(work(cues[0]) != NULL);
	}
	(void)pthread_create(&thread, NULL, work, cues[1]);
	while (read(done[0], line, 1) == 1 && read(done[0], line, 1) == 1 &&
	       write(STDOUT_FILENO, "ready\n", 6) == 6 && fgets(line, sizeof(line), stdin)) {
		if (fork() == 0) {
			touch();
			_exit(0);
		}
		if (wait(NULL) < 0 || write(cues[0][1], "", 1) < 0 || write(cues[1][1], "", 1) < 0)
			return 1;
	}
	return 0;
}
