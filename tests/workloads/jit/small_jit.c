// A JIT that does as its arguments say, one after another. It has places 0 to 9 for code, and each
// piece of code just calls native_work().
//   map:N:NAME   list place N in the perf map      half:N:TEXT  start a line;  rest:TEXT  end it
//   load:N:NAME  the same in the jitdump, at line 42 of script.js      move:N:M  from N to M
//   run:N:MS     run place N for so long           fork  go on in a child, and wait for it
//   truncate     empty the perf map                sh:COMMAND   with $MAP and $CODE set
//   memfd        (first) map the code twice from a memfd
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define PLACE_BYTES 64
#define PAGE_BYTES 4096

static char *code, map_path[64];
static FILE *dump;
static double seconds;

FRAME void native_work(void)
{
	BURN(seconds);
}

FRAME void enter_code(char *place)
{
	((void (*)(void (*)(void)))place)(native_work);
}

static void generate(int twice)
{
#ifdef __aarch64__
	// stp x29, x30, [sp, -48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 48; ret
	static const uint32_t call[] = {0xa9bd7bfd, 0x910003fd, 0xd63f0000, 0xa8c37bfd, 0xd65f03c0};
#else
	// push rbp; mov rbp, rsp; call rdi; pop rbp; ret
	static const char call[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
#endif
	int fd = twice ? memfd_create("code", 0) : -1;
	int flags = twice ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
	char *writable;

	if (twice && ftruncate(fd, PAGE_BYTES) < 0)
		exit(1);
	code = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC | (twice ? 0 : PROT_WRITE), flags, fd,
	            0);
	usleep(twice ? 50000 : 0);
	writable = twice ? mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, flags, fd, 0) : code;
	if (twice && ftruncate(fd, 2 * PAGE_BYTES) < 0)
		exit(1);
	for (size_t i = 0; i < 10; i++)
		memcpy(writable + i * PLACE_BYTES, call, sizeof(call));
	__builtin___clear_cache(code, code + PAGE_BYTES);
}

static void name_map(void)
{
	char address[32];

	snprintf(map_path, sizeof(map_path), "/tmp/perf-%d.map", getpid());
	snprintf(address, sizeof(address), "%lx", (unsigned long)code);
	setenv("MAP", map_path, 1);
	setenv("CODE", address, 1);
}

static void write_map(const char *place, const char *text, const char *end)
{
	FILE *map = fopen(map_path, "a");

	if (place)
		fprintf(map, "%lx %x ", (unsigned long)place, PLACE_BYTES);
	fprintf(map, "%s%s", text, end);
	fclose(map);
}

// Like V8's, the jitdump stays in its buffer until exit.
static void write_record(uint32_t id, const uint64_t *words, size_t count, const char *text)
{
	size_t length = text ? strlen(text) + 1 : 0;
	struct timespec now;

	if (!dump) {
		uint32_t header[10] = {0x4a695444, 1, 40, 62, 0, getpid()};
		char path[32];

		snprintf(path, sizeof(path), "jit-%d.dump", getpid());
		dump = fopen(path, "w+");
		mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
		fwrite(header, sizeof(header), 1, dump);
	}
	clock_gettime(CLOCK_MONOTONIC, &now);
	fwrite((uint32_t[]){id, 16 + 8 * count + length}, 4, 2, dump);
	fwrite((uint64_t[]){now.tv_sec * 1000000000ULL + now.tv_nsec}, 8, 1, dump);
	fwrite(words, 8, count, dump);
	fwrite(text ? text : "", 1, length, dump);
}

static int obey(const char *order)
{
	const char *text = strchr(order, ':') ? strchr(order, ':') + 1 : "";
	char *place = code + (size_t)atoi(text) * PLACE_BYTES;
	uint64_t at = (uint64_t)place, to;

	if (!strncmp(order, "map:", 4) || !strncmp(order, "half:", 5)) {
		write_map(place, text + 2, *order == 'm' ? "\n" : "");
	} else if (!strncmp(order, "rest:", 5)) {
		write_map(NULL, text, "\n");
	} else if (!strncmp(order, "load:", 5)) {
		write_record(2, (uint64_t[]){at, 1, at, 42}, 4, "script.js");
		write_record(0, (uint64_t[]){getpid(), at, at, PLACE_BYTES, 0}, 5, text + 2);
	} else if (!strncmp(order, "move:", 5)) {
		to = (uint64_t)code + (size_t)atoi(text + 2) * PLACE_BYTES;
		write_record(1, (uint64_t[]){getpid(), to, at, to, PLACE_BYTES, 0}, 6, NULL);
	} else if (!strncmp(order, "run:", 4)) {
		seconds = atoi(text + 2) / 1000.0;
		enter_code(place);
	} else if (!strcmp(order, "fork")) {
		if (fork() != 0)
			exit(wait(NULL) < 0);
		name_map();
	} else if (!strcmp(order, "truncate")) {
		return truncate(map_path, 0);
	} else if (!strncmp(order, "sh:", 3)) {
		return system(text);
	}
	return 0;
}

int main(int argc, char **argv)
{
	generate(argc > 1 && !strcmp(argv[1], "memfd"));
	name_map();
	for (int i = 1; i < argc; i++)
		if (obey(argv[i]) != 0)
			return 1;
	return 0;
}
