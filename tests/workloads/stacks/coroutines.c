// A coroutine's stack is whole at its own entry, and borrows no frames from its scheduler.
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 0.6
// expect: 45..55 coroutines;*;task;hot
// expect: 45..55 coroutines;_start;...;main;hot
// expect: 0..1 [incomplete*
#include "burn.h"
#include <stdlib.h>
#include <ucontext.h>

static ucontext_t scheduler, coroutine;

FRAME void hot(void)
{
	BURN(0.01);
}

FRAME void task(void)
{
	for (;;)
		hot(), swapcontext(&coroutine, &scheduler);
}

FRAME int main(void)
{
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){.ss_sp = malloc(65536), .ss_size = 65536};
	makecontext(&coroutine, task, 0);
	for (int i = 0; i < 30; i++)
		hot(), swapcontext(&scheduler, &coroutine);
}
