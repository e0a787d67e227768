// Only CFI can tell where this function's frame ends: nothing in its code is a usual prologue.
#include "burn.h"

void moves_the_stack(long rounds);

__asm__(".text\n"
        ".cfi_sections .debug_frame\n"
        ".type moves_the_stack, @function\n"
        "moves_the_stack:\n"
        ".cfi_startproc\n"
        "	mov $64, %eax\n"
        "	sub %rax, %rsp\n"
        ".cfi_adjust_cfa_offset 64\n"
        "1:	dec %rdi\n"
        "	jnz 1b\n"
        "	.fill 64, 1, 0x90\n"
        "	add %rax, %rsp\n"
        ".cfi_adjust_cfa_offset -64\n"
        "	ret\n"
        ".cfi_endproc\n"
        ".size moves_the_stack, . - moves_the_stack\n");

FRAME int main(void)
{
	FOR_CPU_SECONDS(0.3)
		moves_the_stack(400000);
}
