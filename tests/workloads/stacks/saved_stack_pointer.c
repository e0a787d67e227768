// The CFA is read from the stack, as in OpenSSL's assembly; the leaf keeps its own in r11.
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 0.4
// expect: 95..100 _start;...;main;cipher;rounds
// not-arm64: no arm64 toolchain writes such rules
#include "burn.h"

void cipher(long count);
__asm__(".text; .type cipher,@function; cipher: .cfi_startproc\n"
        "mov %rsp,%rax; .cfi_def_cfa_register rax; sub $64,%rsp; and $-64,%rsp; mov %rax,24(%rsp)\n"
        ".cfi_escape 0x0f,5,0x77,24,0x06,0x23,8; call rounds; mov 24(%rsp),%rsp; .cfi_def_cfa "
        "rsp,8\n"
        "ret; .cfi_endproc; .size cipher,.-cipher\n"
        ".type rounds,@function; rounds: .cfi_startproc\n"
        "lea 8(%rsp),%r11; .cfi_def_cfa r11,0; and $-64,%rsp; 1: dec %rdi; jnz 1b; lea "
        "-8(%r11),%rsp\n"
        ".cfi_def_cfa rsp,8; ret; .cfi_endproc; .size rounds,.-rounds");

FRAME int main(void)
{
	FOR_CPU_SECONDS(0.4)
		cipher(1000000);
}
