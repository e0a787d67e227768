/* Usage: tasks SCENE [NUMBER]. Uses flamewell.h as programs do, well and badly. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../../src/markers/flamewell.h"

#define WORK __attribute__((noinline, noipa))

static long number;
static volatile long sink;

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void burn(double seconds)
{
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
		for (int i = 0; i < 20000; i++)
			sink++;
}

static WORK void decode(double seconds)
{
	burn(seconds);
}

static WORK void filter(double seconds)
{
	burn(seconds);
}

static void repeat(const char *name, long count)
{
	while (count--) {
		FLAMEWELL_TASK(name);
	}
}

static void pipeline(void)
{
	for (int frame = 0; frame < 300; frame++) {
		flamewell_frame_begin("frame");
		flamewell_task_begin("decode");
		decode(0.0003);
		flamewell_task_begin("filter");
		filter(0.0006);
		flamewell_task_end();
		flamewell_task_end();
		flamewell_frame_end("frame");
	}
}

static void *work_briefly(void *range)
{
	repeat("in thread", 10);
	flamewell_range_end((uintptr_t)range);
	return NULL;
}

static void *work_in_task(void *name)
{
	FLAMEWELL_TASK(name);
	filter(0.05);
	return NULL;
}

static void *leave_open(void *unused)
{
	flamewell_task_begin("left open");
	return unused;
}

static void run_thread(void *(*body)(void *), void *argument)
{
	pthread_t thread;

	pthread_create(&thread, NULL, body, argument);
	pthread_join(thread, NULL);
}

static void threads(void)
{
	pthread_t pair[2];

	for (int i = 0; i < 2; i++)
		pthread_create(&pair[i], NULL, work_in_task, i ? "right" : "left");
	for (int i = 0; i < 2; i++)
		pthread_join(pair[i], NULL);
	for (int i = 0; i < number; i++)
		run_thread(work_briefly, (void *)(uintptr_t)flamewell_range_begin("handed over"));
	run_thread(leave_open, NULL);
}

static void in_child(pid_t pid, const char *name)
{
	if (pid == 0) {
		repeat(name, 7);
		_exit(0);
	}
	waitpid(pid, NULL, 0);
}

static void family(void)
{
	flamewell_task_begin("parent");
	for (int i = 0; i < 20; i++)
		in_child(fork(), "forked");
	in_child(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0), "cloned");
	closefrom(3);
	repeat("after close", 3);
	flamewell_task_end();
	flamewell_task_begin("before exec");
	assert(setuid(65534) == 0);
	execl("/proc/self/exe", "tasks", "killed", NULL);
	abort();
}

static void killed(void)
{
	repeat("after exec", 5);
	flamewell_task_begin("killed");
	usleep(250000);
	raise(SIGKILL);
}

static void paused(void)
{
	flamewell_pause();
	repeat("unseen", 5);
	decode(0.1);
	flamewell_resume();
	repeat("seen", 5);
	filter(0.1);
}

static void names(void)
{
	char name[32];

	for (int i = 0; i < 10000; i++) {
		snprintf(name, sizeof(name), "request %d", i);
		repeat(name, 1);
	}
}

static void mark_from_handler(int unused)
{
	(void)unused;
	repeat("handler", 1);
}

static void misuse(void)
{
	char *huge = memset(calloc(1, 100000), 'x', 99999);

	errno = EDOM;
	flamewell_task_end();
	flamewell_range_end(12345);
	flamewell_frame_end(NULL);
	repeat(NULL, 1);
	repeat(huge, 1);
	flamewell_mark("\033[2J\n;\xff");
	for (int i = 0; i < 300; i++)
		flamewell_task_begin("deep");
	for (int i = 0; i < 300; i++)
		flamewell_task_end();
	assert(errno == EDOM);
}

static void interrupted(void)
{
	signal(SIGALRM, mark_from_handler);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
	repeat("interrupted", number);
	signal(SIGALRM, SIG_IGN);
}

/* The collector, our parent, cannot read while it is stopped. */
static void flood(void)
{
	repeat("flood", 1);
	kill(getppid(), SIGSTOP);
	repeat("flood", number - 1);
	kill(getppid(), SIGCONT);
}

/* For each line "NAME COUNT" it waits until it is heard, and runs that many tasks. */
static void service(void)
{
	char name[64];

	assert(flamewell_load(getenv("LIBRARY")));
	printf("heard=%d\n", flamewell_is_recording());
	while (fflush(stdout), scanf("%63s %ld", name, &number) == 2) {
		while (flamewell_is_recording() != (number > 0))
			usleep(2000);
		if (number) {
			work_in_task(name);
			repeat(name, number - 1);
		}
		printf("did %s\n", name);
	}
}

static void *nap_for_ever(void *unused)
{
	for (;;) {
		FLAMEWELL_TASK("nap");
		usleep(20);
	}
	return unused;
}

/* One thread sleeps for good inside a task, while others keep ending theirs. */
static void sleepers(void)
{
	pthread_t thread;

	while (!flamewell_is_recording())
		usleep(2000);
	for (int i = 0; i < 8; i++)
		pthread_create(&thread, NULL, nap_for_ever, NULL);
	flamewell_task_begin("asleep");
	puts("asleep");
	fflush(stdout);
	pause();
}

static void *sleep_in_task(void *name)
{
	FLAMEWELL_TASK(name);
	pause();
	return NULL;
}

/* Prints the seconds that were not paused, through all of which another thread sleeps. */
static void gaps(void)
{
	struct timespec from, to;
	double seconds = 0;
	pthread_t thread;

	clock_gettime(CLOCK_MONOTONIC, &from);
	pthread_create(&thread, NULL, sleep_in_task, "asleep");
	for (int i = 0; i < 3; i++) {
		usleep(100000);
		flamewell_pause();
		clock_gettime(CLOCK_MONOTONIC, &to);
		seconds += to.tv_sec - from.tv_sec + (to.tv_nsec - from.tv_nsec) / 1e9;
		usleep(250000);
		clock_gettime(CLOCK_MONOTONIC, &from);
		if (i < 2)
			flamewell_resume();
	}
	printf("%f\n", seconds);
}

static void time_pairs(void)
{
	struct timespec now;
	double start, pairs, clocks;

	repeat("decode frame", 1);
	start = cpu_seconds();
	for (long i = 0; i < number; i++) {
		flamewell_task_begin("decode frame");
		flamewell_task_end();
	}
	pairs = cpu_seconds() - start;
	for (long i = 0; i < number * 2; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
	clocks = cpu_seconds() - start - pairs;
	printf("{\"pair\": %f, \"clocks\": %f, \"heard\": %d}\n", pairs * 1e9 / number,
	       clocks * 1e9 / number, flamewell_is_recording());
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenes[] = {
		{"pipeline", pipeline}, {"threads", threads}, {"family", family},
		{"killed", killed},     {"paused", paused},   {"names", names},
		{"misuse", misuse},     {"flood", flood},     {"interrupted", interrupted},
		{"service", service},   {"time", time_pairs}, {"sleepers", sleepers},
		{"gaps", gaps},
	};

	number = argc > 2 ? atol(argv[2]) : 0;
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (strcmp(argv[1], scenes[i].name) == 0) {
			scenes[i].run();
			return 0;
		}
	}
	return 2;
}
