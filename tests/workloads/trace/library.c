/* The library whose calls the tests trace. Each function ends in another way. */
#include <setjmp.h>
#include <stdlib.h>
#include <time.h>

#define API __attribute__((noinline, noclone))

static volatile int sink;

API void work_inner(long microseconds)
{
	nanosleep(&(struct timespec){0, microseconds * 1000}, NULL);
	sink++;
}

API void work_outer(long microseconds)
{
	work_inner(microseconds);
	work_inner(microseconds);
	sink++;
}

API void work_tail(long microseconds)
{
	sink++;
	work_inner(microseconds);
}

API void work_empty(void)
{
}

API int work_recurse(int depth)
{
	int result = depth ? work_recurse(depth - 1) : 0;

	sink = result;
	return result + 1;
}

API int work_switch(int choice)
{
	switch (choice) {
	case 0:
		return sink + 3;
	case 1:
		return sink * 7;
	case 2:
		return sink ^ 11;
	case 3:
		return sink - 13;
	case 4:
		return sink << 2;
	case 5:
		return sink / 3;
	default:
		return -1;
	}
}

API void work_jump(jmp_buf *to)
{
	longjmp(*to, 1);
}

API void work_call_back(void (*function)(int), int argument)
{
	function(argument);
	sink++;
}

API void work_dispatch(void (*function)(long), long argument)
{
	function(argument);
}
