/*
 * Grows in each of the ways that a process can, in a function of its own. The arguments are pairs
 * of a way and a size in MiB.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MIB (1UL << 20)
#define PIECE (4 * MIB)
#define KEPT __attribute__((noinline, used))
#define TOUCH(memory, size)                                                                        \
	for (size_t at = 0, step = getpagesize(); at < (size); at += step)                         \
	((volatile char *)(memory))[at] = 1

static char *reserve(size_t size, int flags, int fd)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);

	if (memory == MAP_FAILED)
		exit(1);
	(void)madvise(memory, size, MADV_NOHUGEPAGE);
	return memory;
}

static char *anonymous(size_t size)
{
	return reserve(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

KEPT static void touch(size_t size)
{
	char *memory = anonymous(size);

	TOUCH(memory, size);
}

KEPT static void touch_three(char *memory, size_t page)
{
	TOUCH(memory, 3 * page);
}

KEPT static void touch_one(char *memory, size_t page)
{
	TOUCH(memory, page);
}

/* A rhythm that a fixed period would fall in with. Nothing stays resident. */
KEPT static void churn(size_t size)
{
	size_t page = getpagesize();

	for (size_t done = 0; done < size; done += PIECE) {
		char *memory = anonymous(PIECE);

		for (size_t at = 0; at < PIECE; at += 4 * page) {
			touch_three(memory + at, page);
			touch_one(memory + at + 3 * page, page);
		}
		(void)munmap(memory, PIECE);
	}
}

static void *churn_in_thread(void *size)
{
	churn((size_t)size);
	return size;
}

KEPT static void threads(size_t size)
{
	pthread_t started[4];

	for (int i = 0; i < 4; i++)
		if (pthread_create(&started[i], NULL, churn_in_thread, (void *)(size / 4)))
			exit(1);
	for (int i = 0; i < 4; i++)
		(void)pthread_join(started[i], NULL);
}

KEPT static void populate(size_t size)
{
	(void)munmap(reserve(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1), size);
}

KEPT static void huge(size_t size)
{
	char *memory = anonymous(size + PIECE);

	memory += -(size_t)memory % PIECE;
	(void)madvise(memory, size, MADV_HUGEPAGE);
	TOUCH(memory, size);
}

KEPT static void shared(size_t size)
{
	char *memory = reserve(size, MAP_SHARED | MAP_ANONYMOUS, -1);

	TOUCH(memory, size);
}

KEPT static void by_kernel(size_t size)
{
	int fd = open("/dev/zero", O_RDONLY);

	if (read(fd, anonymous(size), size) != (ssize_t)size)
		exit(1);
	(void)close(fd);
}

/* Of the file `data`, which must be that large. */
KEPT static void file(size_t size)
{
	volatile char *memory = reserve(size, MAP_PRIVATE, open("data", O_RDONLY));

	for (size_t at = 0, step = getpagesize(); at < size; at += step)
		(void)memory[at];
}

/* Its size is a count of calls. */
KEPT static void calls(size_t size)
{
	for (size_t i = 0; i < size / MIB; i++)
		(void)getppid();
}

static void hold(size_t size)
{
	char byte;

	(void)size;
	puts("holding");
	(void)fflush(stdout);
	if (read(STDIN_FILENO, &byte, 1) < 0)
		exit(1);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*grow)(size_t size);
	} ways[] = {{"touch", touch}, {"churn", churn},         {"threads", threads},
	            {"huge", huge},   {"populate", populate},   {"shared", shared},
	            {"file", file},   {"by_kernel", by_kernel}, {"calls", calls},
	            {"hold", hold}};

	for (int arg = 1; arg + 1 < argc; arg += 2)
		for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++)
			if (strcmp(argv[arg], ways[i].name) == 0)
				ways[i].grow(strtoul(argv[arg + 1], NULL, 10) * MIB);
	return 0;
}
