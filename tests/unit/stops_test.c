/* Real programs are stopped at random moments; our walk must give the frames that libdw's does. */
#include "tests/unit/unit.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/text.h"
#include "collect/stack_copy.h"
#include "collect/tables.h"
#include "tests/unit/indexed_file.h"

#define STOPS 150
#define MAX_PAGES 256

struct frames {
	uint64_t addresses[MAX_USER_FRAMES];
	size_t count;
};

struct program {
	pid_t pid;
	struct space *space;
	ARRAY(struct image *) images;
};

static struct image *image_for(struct program *program, const struct mapped_file *file)
{
	AUTO_CLOSE int vdso = -1;
	struct image *image;
	char path[64];

	ARRAY_FOREACH(known, program->images)
		if (text_equal((*known)->path, file->path))
			return *known;
	image = image_new(file);
	image->content = calloc(1, sizeof(*image->content));
	image->content->references = 1;
	image->state = IMAGE_READY;
	vdso = vdso_open();
	(void)snprintf(path, sizeof(path), "/proc/self/fd/%d", vdso);
	index_of_file(file->inode ? file->path : path, &image->content->index);
	assert_int_equal(ARRAY_PUSH(program->images, image), 0);
	return image;
}

static void add_mapping(const struct mapped_file *file, void *context)
{
	struct program *program = context;
	struct mapping mapping = {.start = file->start, .end = file->end, .offset = file->offset};

	if (!file->inode && !text_equal(file->path, "[vdso]"))
		return;
	mapping.image = image_for(program, file);
	assert_true(space_add(&program->space, &mapping) >= 0);
}

static void copy_stack(pid_t pid, struct stack_memory *copy)
{
	struct user_regs_struct r;
	struct stack_page page;

	assert_int_equal(ptrace(PTRACE_GETREGS, pid, NULL, &r), 0);
	copy->walk = (struct walk){
		.regs = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
	                 r.r11, r.r12, r.r13, r.r14, r.r15},
		.pc = r.rip,
		.stack_top = UINT64_MAX,
		.known = 0xffff,
		.interrupted = 1,
	};
	page.address = (r.rsp - 128) & ~(STACK_PAGE_BYTES - 1);
	for (int i = 0; i < MAX_PAGES; i++, page.address += STACK_PAGE_BYTES)
		if (process_vm_readv(pid, &(struct iovec){page.bytes, STACK_PAGE_BYTES}, 1,
		                     &(struct iovec){(void *)page.address, STACK_PAGE_BYTES}, 1,
		                     0) > 0)
			assert_int_equal(ARRAY_PUSH(copy->pages, page), 0);
}

static enum walk_end walk_ourselves(struct program *program, struct frames *frames)
{
	struct stack_memory copy = {0};
	enum walk_end end = WALK_ON;

	assert_true(mapped_files_read(program->pid, add_mapping, program) > 0);
	copy_stack(program->pid, &copy);
	while (end == WALK_ON && frames->count < MAX_USER_FRAMES) {
		uint64_t address = stack_copy_next_address(&copy);
		const struct mapping *mapping = space_find(program->space, address);

		assert_non_null(mapping);
		frames->addresses[frames->count++] = copy.walk.pc;
		end = stack_copy_step(
			&copy, tables_find_rule(&(struct tables){0}, mapping, address), &address);
	}
	free(copy.pages.items);
	return end;
}

static int keep_frame(Dwfl_Frame *frame, void *context)
{
	struct frames *frames = context;

	return frames->count < MAX_USER_FRAMES &&
	                       dwfl_frame_pc(frame, &frames->addresses[frames->count++], NULL)
	               ? DWARF_CB_OK
	               : DWARF_CB_ABORT;
}

static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word crc, char **ret_path)
{
	return -1;
}

/* Returns whether it has CFI for every frame. Without, libdw guesses, and is no oracle. */
static bool walk_with_libdw(Dwfl *dwfl, pid_t pid, struct frames *frames)
{
	assert_int_equal(dwfl_linux_proc_report(dwfl, pid), 0);
	assert_int_equal(dwfl_report_end(dwfl, NULL, NULL), 0);
	if (dwfl_pid(dwfl) < 0)
		assert_int_equal(dwfl_linux_proc_attach(dwfl, pid, true), 0);
	(void)dwfl_getthread_frames(dwfl, pid, keep_frame, frames);
	for (size_t i = 0; i < frames->count; i++) {
		Dwarf_Addr address = frames->addresses[i] - (i > 0), bias = 0;
		Dwarf_CFI *cfi = dwfl_module_eh_cfi(dwfl_addrmodule(dwfl, address), &bias);
		AUTO_FREE Dwarf_Frame *frame = NULL;

		if (dwarf_cfi_addrframe(cfi, address - bias, &frame) != 0)
			return false;
	}
	return true;
}

static void compare_stops(char *const *argv)
{
	static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
	                                         .find_debuginfo = find_no_debug_file};
	static struct frames ours, theirs;
	struct program program = {.pid = fork()};
	size_t compared = 0, total = 0;
	uint64_t seed = 11;
	Dwfl *dwfl;
	int status;

	if (program.pid == 0) {
		(void)ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		(void)dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
		_exit(execvp(argv[0], argv));
	}
	assert_int_equal(waitpid(program.pid, &status, 0), program.pid);
	assert_int_equal(ptrace(PTRACE_SETOPTIONS, program.pid, NULL, PTRACE_O_EXITKILL), 0);
	dwfl = dwfl_begin(&callbacks);
	for (int stop = 0; stop < 10 * STOPS && compared < STOPS; stop++) {
		assert_int_equal(ptrace(PTRACE_CONT, program.pid, NULL, NULL), 0);
		(void)usleep(random_below(&seed, 2000));
		(void)kill(program.pid, SIGSTOP);
		assert_true(waitpid(program.pid, &status, 0) == program.pid && WIFSTOPPED(status));
		ours.count = theirs.count = 0;
		dwfl_report_begin(dwfl);
		if (!walk_with_libdw(dwfl, program.pid, &theirs))
			continue;
		assert_int_equal(walk_ourselves(&program, &ours), WALK_WHOLE);
		assert_int_equal(ours.count, theirs.count);
		assert_memory_equal(ours.addresses, theirs.addresses,
		                    ours.count * sizeof(uint64_t));
		compared++;
		total += ours.count;
	}
	print_message("%s: %zu stops agree, in %zu frames\n", argv[0], compared, total);
	assert_int_equal(compared, STOPS);
	assert_true(total > 5 * compared);
	(void)kill(program.pid, SIGKILL);
	(void)waitpid(program.pid, NULL, 0);
	dwfl_end(dwfl);
	space_drop(program.space);
	ARRAY_FOREACH(image, program.images) {
		struct content *content = (*image)->content;

		image_drop(*image);
		index_unmap(&content->index);
		free(content);
	}
	free(program.images.items);
}

TEST(sqlite_stops_agree_with_libdw)
{
	compare_stops((char *[]){"sqlite3", ":memory:",
	                         "with recursive n(i) as (select 1 union all select i + 1 from n) "
	                         "select count(distinct hex(i * 7919 % 10007)) from n",
	                         NULL});
}

TEST(python_stops_agree_with_libdw)
{
	compare_stops((char *[]){
		"/usr/bin/python3", "-c",
		"import json, re, zlib\nwhile True: "
		"zlib.compress(json.dumps(sorted(re.findall('.', str(dir(re))))).encode())",
		NULL});
}

TEST(compiler_stops_agree_with_libdw)
{
	compare_stops((char *[]){(char *)compiler_file("-print-prog-name=cc1plus"), "-quiet",
	                         "-imultiarch", "x86_64-linux-gnu", "-D_GNU_SOURCE", "-std=c++20",
	                         "-include", "bits/stdc++.h", "-O2", "-fkeep-inline-functions",
	                         "/dev/null", "-o", "/dev/null", NULL});
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sqlite_stops_agree_with_libdw),
		cmocka_unit_test(python_stops_agree_with_libdw),
		cmocka_unit_test(compiler_stops_agree_with_libdw),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
