/*
 * Waits in known ways, and prints as JSON the nanoseconds that each function spent off its CPU.
 *   waits sleeps SECONDS   a thread each with long, short and mixed sleeps
 *   waits rivals SECONDS   two threads that spin on one CPU
 *   waits pipe ROUNDS      two threads on one CPU that pass a byte to and fro
 *   waits disk ROUNDS      direct, synchronous writes to a file in the working folder
 *   waits forever 1        a thread that never wakes, and one that waits for the end of stdin
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noipa))

static double amount;
static int there[2], back[2];

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

struct account {
	int64_t calls, wall, cpu;
};

#define SLEEPER(name, microseconds)                                                                \
	static struct account name##_account;                                                      \
	NAMED static void name(void)                                                               \
	{                                                                                          \
		name##_account.wall -= read_clock(CLOCK_MONOTONIC);                                \
		name##_account.cpu -= read_clock(CLOCK_THREAD_CPUTIME_ID);                         \
		usleep(microseconds);                                                              \
		name##_account.cpu += read_clock(CLOCK_THREAD_CPUTIME_ID);                         \
		name##_account.wall += read_clock(CLOCK_MONOTONIC);                                \
		name##_account.calls++;                                                            \
	}

#define PRINT_ACCOUNT(name, after) print_account(#name, name##_account, after)

static void print_account(const char *name, struct account account, const char *after)
{
	printf("\"%s\": {\"calls\": %ld, \"wall\": %ld, \"off\": %ld}%s", name, account.calls,
	       account.wall, account.wall - account.cpu, after);
}

SLEEPER(long_sleep, 350000)
SLEEPER(short_sleep, 150)
SLEEPER(mixed_short, 200)
SLEEPER(mixed_medium, 2000)
SLEEPER(mixed_long, 30000)

static void mixed(void)
{
	for (int i = 1; i <= 250; i++) {
		mixed_short();
		if (i % 50 == 0)
			mixed_medium();
	}
	mixed_long();
}

NAMED static void spin(void)
{
	for (volatile int i = 0; i < 100000; i++)
		;
}

static void pass(int from, int to)
{
	char byte;

	if (read(from, &byte, 1) != 1 || write(to, &byte, 1) != 1)
		exit(1);
}

NAMED static void ping(void)
{
	pass(back[0], there[1]);
}

NAMED static void pong(void)
{
	pass(there[0], back[1]);
}

NAMED static void write_block(void)
{
	static _Alignas(4096) char block[65536];
	static int file;

	file = file ?: open("blocks", O_WRONLY | O_CREAT | O_DIRECT | O_DSYNC, 0600);
	if (write(file, block, sizeof(block)) < 0)
		exit(77);
}

NAMED static void never_wakes(void)
{
	pause();
	exit(1);
}

NAMED static void await_input(void)
{
	puts("waiting");
	fflush(stdout);
	getchar();
	exit(0);
}

struct worker {
	const char *mode, *name;
	void (*step)(void);
	int counts_rounds;
	pthread_t thread;
	int64_t wall, cpu;
};

static void *work(void *argument)
{
	struct worker *worker = argument;
	int64_t began = read_clock(CLOCK_MONOTONIC);

	prctl(PR_SET_NAME, worker->name);
	prctl(PR_SET_TIMERSLACK, 1);
	for (long round = 0;
	     worker->counts_rounds ? round < amount
	                           : read_clock(CLOCK_MONOTONIC) - began <= amount * 1e9;
	     round++)
		worker->step();
	worker->wall = read_clock(CLOCK_MONOTONIC) - began;
	worker->cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);
	return NULL;
}

static void keep_to_one_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

int main(int argc, char **argv)
{
	struct worker workers[] = {{"sleeps", "long", long_sleep},
	                           {"sleeps", "short", short_sleep},
	                           {"sleeps", "mixed", mixed},
	                           {"rivals", "rival-1", spin},
	                           {"rivals", "rival-2", spin},
	                           {"pipe", "ping", ping, 1},
	                           {"pipe", "pong", pong, 1},
	                           {"disk", "writer", write_block, 1},
	                           {"forever", "stuck", never_wakes},
	                           {"forever", "reader", await_input},
	                           {0}};

	if (argc != 3 || pipe(there) || pipe(back) || write(back[1], "", 1) != 1)
		return 2;
	amount = atof(argv[2]);
	if (!strcmp(argv[1], "rivals") || !strcmp(argv[1], "pipe"))
		keep_to_one_cpu();
	for (struct worker *worker = workers; worker->mode; worker++)
		if (!strcmp(worker->mode, argv[1]))
			pthread_create(&worker->thread, NULL, work, worker);
	for (struct worker *worker = workers; worker->mode; worker++)
		if (worker->thread)
			pthread_join(worker->thread, NULL);
	printf("{\"threads\": {");
	for (struct worker *worker = workers, *first = NULL; worker->mode; worker++) {
		if (!worker->thread)
			continue;
		printf("%s\"%s\": {\"wall\": %ld, \"cpu\": %ld}", first ? ", " : "", worker->name,
		       worker->wall, worker->cpu);
		first = worker;
	}
	printf("}, \"functions\": {");
	PRINT_ACCOUNT(long_sleep, ", ");
	PRINT_ACCOUNT(short_sleep, ", ");
	PRINT_ACCOUNT(mixed_short, ", ");
	PRINT_ACCOUNT(mixed_medium, ", ");
	PRINT_ACCOUNT(mixed_long, "}}\n");
	return 0;
}
