/* Enters a dispatcher by a jump, with a constant that lies beside the code on top of the stack. */
#include <stdio.h>
#include <unistd.h>

__asm__(".text\n"
        ".type dispatch, @function\n"
        "dispatch: jmp *%rsi\n"
        ".size dispatch, . - dispatch\n"
        "pass: push %rdi\n"
        "lea 1f(%rip), %rsi\n"
        "jmp dispatch\n"
        "1: pop %rax\n"
        "ret\n");

const char *pass(const char *text);

int main(void)
{
	const char *text = pass("PAYLOAD");

	usleep(400000);
	return puts(pass(text)) < 0;
}
