// An unwind table of three million rows, all of them in use.
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 1
// expect: 95..100 _start;...;main;sawtooth
#include "burn.h"

void sawtooth(void);
#ifdef __aarch64__
__asm__(".text; .type sawtooth,@function; sawtooth: .cfi_startproc\n"
        ".rept 1500000; sub sp,sp,16; .cfi_def_cfa_offset 16\n"
        "add sp,sp,16; .cfi_def_cfa_offset 0; .endr\n"
        "ret; .cfi_endproc; .size sawtooth,.-sawtooth");
#else
__asm__(".text; .type sawtooth,@function; sawtooth: .cfi_startproc\n"
        ".rept 1500000; push %rax; .cfi_adjust_cfa_offset 8; pop %rax; .cfi_adjust_cfa_offset -8; "
        ".endr\n"
        "ret; .cfi_endproc; .size sawtooth,.-sawtooth");
#endif

FRAME int main(void)
{
	FOR_CPU_SECONDS(1)
		sawtooth();
}
