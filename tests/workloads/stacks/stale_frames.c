// Code that hides its frame, with rbp aimed at the remains of earlier calls. They must not show.
// build: gcc -O2 -fno-omit-frame-pointer -o $OUT $SRC
// cpu: 0.4
// expect: 90..100 stale_frames;[incomplete: no unwind information];opaque
// expect: 0..0 finished
#include "burn.h"

void opaque(void *frame, long count);
#ifdef __aarch64__
__asm__(".text; .type opaque,@function; opaque: mov x8,x29; mov x9,sp; mov x29,x0\n"
        "sub sp,x0,64; 1: subs x1,x1,1; b.ne 1b; mov sp,x9; mov x29,x8; ret\n"
        ".size opaque,.-opaque");
#else
__asm__(".text; .type opaque,@function; opaque: mov %rbp,%r8; mov %rsp,%r9; mov %rdi,%rbp\n"
        "lea -64(%rdi),%rsp; 1: dec %rsi; jnz 1b; mov %r9,%rsp; mov %r8,%rbp; ret; .size "
        "opaque,.-opaque");
#endif

FRAME void *frame_of_callee(void)
{
	return __builtin_frame_address(0);
}

FRAME void *finished(void)
{
	volatile char pad[16384];
	return pad[0] = 0, frame_of_callee();
}

FRAME int main(void)
{
	void *frame = finished();
	FOR_CPU_SECONDS(0.4)
		opaque(frame, 1000000);
}
