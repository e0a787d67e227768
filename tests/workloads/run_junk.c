// Runs a loop from a file that starts as an ELF file does, and goes on with nonsense.
#include "burn.h"
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
	static const char count_down[] = "\x48\xff\xcf\x75\xfb\xc3"; /* dec %rdi; jnz; ret */
	int fd = open("junk.so", O_RDWR | O_CREAT, 0600);
	char page[4096], *code;

	memset(page, 0xee, sizeof(page));
	memcpy(page, "\177ELF", 4);
	memcpy(page + 2048, count_down, sizeof(count_down));
	if (write(fd, page, sizeof(page)) < 0)
		return 1;
	code = mmap(NULL, sizeof(page), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	FOR_CPU_SECONDS(0.2)
		((void (*)(long))(code + 2048))(1000000);
}
