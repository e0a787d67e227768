// Calls library.c's functions in the way that its first argument names.
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <stdexcept>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

extern "C" {
void work_inner(long microseconds);
void work_outer(long microseconds);
void work_tail(long microseconds);
void work_empty();
int work_recurse(int depth);
int work_switch(int choice);
void work_jump(jmp_buf *to);
void work_call_back(void (*function)(int), int argument);
void work_dispatch(void (*function)(long), long argument);
}

namespace shop
{
__attribute__((noinline, noclone)) void check(int number)
{
	if (number % 3 == 0)
		throw std::runtime_error("a third");
}
} // namespace shop

static void every_shape()
{
	static jmp_buf back;

	for (int i = 0; i < 10; i++) {
		work_outer(1000);
		work_tail(500);
		work_empty();
		work_recurse(4);
		work_switch(i);
		if (!setjmp(back))
			work_jump(&back);
	}
}

static void throw_through()
{
	int caught = 0;

	for (int i = 0; i < 300; i++) {
		try {
			work_call_back(shop::check, i);
		} catch (const std::runtime_error &) {
			caught++;
		}
	}
	printf("caught %d\n", caught);
}

// Children come and go while their siblings and their parent still make calls.
static void fork_family(int generations)
{
	for (int i = 0; i < 3 && generations; i++) {
		if (fork() == 0) {
			fork_family(generations - 1);
			_exit(0);
		}
	}
	std::thread(work_inner, 1).join();
	while (wait(nullptr) > 0)
		work_inner(1);
}

static void sleep_for(long microseconds)
{
	usleep(microseconds);
}

// Does `count` calls for each line that it reads, on a thread that is older than the tracer.
static void serve_lines()
{
	puts("ready");
	for (int count; fflush(stdout) == 0 && scanf("%d", &count) == 1; puts("done"))
		while (count--)
			work_outer(1);
}

int main(int argc, char **argv)
{
	std::string mode = argc > 1 ? argv[1] : "";
	long count = argc > 2 ? atol(argv[2]) : 0;

	if (mode == "shapes")
		every_shape();
	if (mode == "throw")
		throw_through();
	if (mode == "fork")
		fork_family(2);
	if (mode == "lines")
		std::thread(serve_lines).join();
	for (long i = 0; mode == "dispatch" && i < count; i++)
		work_dispatch(sleep_for, 2000);
	for (long i = 0; mode == "flood" && i < count; i++)
		work_recurse(0);
	if (mode == "open") {
		auto call = (void (*)(long))dlsym(dlopen(argv[3], RTLD_NOW), "work_inner");

		while (count--)
			call(2000);
	}
}
