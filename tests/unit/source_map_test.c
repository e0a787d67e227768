/* Inline chains and lines, held against llvm-symbolizer on real files. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/text.h"
#include "symbols/debug/debug_build.h"
#include "symbols/debug/source_map.h"
#include "tests/unit/indexed_file.h"

#define MAX_FRAMES 256
#define C_SOURCES "-D_GNU_SOURCE -I$R/src -I$R -fPIC -shared $R/src/profile/??code.c"
#define CXX_SOURCES "-I$R/tests/workloads $R/tests/workloads/inlined_templates.cc"
#define TWO_UNITS CXX_SOURCES " second.cc"

static char folder[] = "/tmp/flamewell-test-XXXXXX";

/* Runs in the scratch folder, with $R the repository. */
static PRINTF_LIKE(1) void shell(const char *format, ...)
{
	char command[2048];
	int length = snprintf(command, sizeof(command), "set -e; R=$PWD; cd %s; ", folder);
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(command + length, sizeof(command) - length, format, arguments);
	va_end(arguments);
	assert_int_equal(system(command), 0); // NOLINT(cert-env33-c): the command is the test's own
}

static int build_index(const char *const names[DEBUG_INPUT_COUNT], struct index *index)
{
	struct buffer files[DEBUG_INPUT_COUNT] = {0};
	struct debug_bytes inputs[DEBUG_INPUT_COUNT] = {0};
	AUTO_CLOSE int fd = memfd_create("index", 0);
	struct error err;
	int result;

	for (size_t i = 0; i < DEBUG_INPUT_COUNT && names[i]; i++) {
		assert_int_equal(io_read_file(&files[i], GIB, "%s/%s", folder, names[i]), 0);
		inputs[i] = (struct debug_bytes){files[i].data, files[i].size};
	}
	result = debug_build(inputs, fd, &err) ?: index_map(fd, index, &err);
	for (size_t i = 0; i < DEBUG_INPUT_COUNT; i++)
		buffer_release(&files[i]);
	return result;
}

/* Aborts, since the analyzer does not know that a failed assertion never returns. */
static void require(int result)
{
	assert_int_equal(result, 0);
	if (result != 0)
		abort();
}

#define BUILD_INDEX(index, ...) build_index((const char *[DEBUG_INPUT_COUNT]){__VA_ARGS__}, index)

static void write_addresses(const struct index *index, size_t wanted)
{
	size_t count;
	const struct index_function *functions =
		index_part(index, INDEX_FUNCTIONS, sizeof(*functions), &count);
	uint64_t seed = 1, bytes = 0, step;
	AUTO_FCLOSE FILE *out = NULL;
	char path[64];

	(void)snprintf(path, sizeof(path), "%s/addresses", folder);
	out = fopen(path, "w");
	assert_non_null(out);
	for (size_t i = 0; i < count; i++)
		bytes += functions[i].size;
	step = 2 * bytes / wanted + 1;
	for (size_t i = 0; i < count; i++)
		for (uint64_t at = random_below(&seed, step); at < functions[i].size;
		     at += 1 + random_below(&seed, step))
			(void)fprintf(out, "0x%" PRIx64 "\n",
			              index->header->base + functions[i].start + at);
}

/* `theirs` lacks the qualifier where there is no linkage name; in C it may be an alias. */
static bool names_agree(const char *ours, const char *theirs)
{
	return text_ends_with(ours, theirs) || text_starts_with(theirs, "__GI_") ||
	       (*ours && *ours != '_' && strstr(theirs, ours));
}

/* Takes one answer: the address, two lines for each frame, and a blank one. Yields its depth. */
static size_t compare_answer(const struct index *index, char **rest)
{
	uint64_t address = strtoull(strsep(rest, "\n"), NULL, 16);
	struct source_frame frames[MAX_FRAMES];
	size_t count = source_map_find(index, address, frames, MAX_FRAMES), depth = 0;

	for (const char *name; *(name = strsep(rest, "\n")); depth++) {
		const struct source_frame *frame = &frames[MIN(depth, count - 1)];
		char *place = strsep(rest, "\n"), ours[512];

		*strrchr(place, ':') = '\0';
		(void)snprintf(ours, sizeof(ours), "%s:%u", text_basename(frame->file),
		               frame->line);
		if (text_ends_with(place, ":0") ? frame->line
		                                : !text_equal(text_basename(place), ours))
			fail_msg("%" PRIx64 ", frame %zu: %s, not %s", address, depth, ours, place);
		if (depth + 1 < count && !names_agree(frame->name, name))
			fail_msg("%" PRIx64 ", frame %zu: %s, not %s", address, depth, frame->name,
			         name);
	}
	if (depth != count)
		fail_msg("%" PRIx64 ": %zu frames, not %zu", address, count, depth);
	return depth;
}

/* The peer reads `plain`, which has the same code and DWARF in a form that it knows. */
static void compare(const struct index *index, const char *plain, size_t wanted)
{
	AUTO(buffer_release) struct buffer answers = {0};
	size_t addresses = 0, inlined = 0;

	write_addresses(index, wanted);
	shell("llvm-symbolizer --obj=%s --addresses --no-demangle <addresses >answers", plain);
	assert_int_equal(io_read_file(&answers, GIB, "%s/answers", folder), 0);
	for (char *rest = answers.data; *rest; addresses++)
		inlined += compare_answer(index, &rest) > 1;
	assert_in_range(addresses, wanted / 4, 2 * wanted);
	assert_in_range(inlined, addresses / 20, addresses);
}

static void compare_file(const char *image, const char *debug, const char *shared,
                         const char *plain)
{
	AUTO(index_unmap) struct index index = {0};

	require(BUILD_INDEX(&index, image, debug, shared));
	compare(&index, plain, 4000);
}

TEST(the_c_library_agrees)
{
	AUTO(index_unmap) struct index own = {0}, index = {0};
	const char *path = compiler_file("-print-file-name=libc.so.6");

	index_of_file(path, &own);
	shell("ln -s %s libc; ln -s /usr/lib/debug/.build-id/%.2s/%s.debug libc.debug", path,
	      own.header->build_id, own.header->build_id + 2);
	require(BUILD_INDEX(&index, "libc", "libc.debug"));
	compare(&index, "libc.debug", 20000);
}

TEST(compilers_and_versions_agree)
{
	static const char *const builds[] = {
		"gcc -gdwarf-4 " C_SOURCES,
		"gcc -g -flto " C_SOURCES,
		"clang -gdwarf-5 -gno-column-info -ffunction-sections " C_SOURCES,
		"clang++ -gdwarf-4 " CXX_SOURCES,
	};

	for (size_t i = 0; i < COUNT_OF(builds); i++) {
		shell("%s -O2 -o built", builds[i]);
		compare_file("built", "built", NULL, "built");
	}
}

TEST(compressed_files_agree)
{
	static const char *const methods[] = {"zlib", "zlib-gnu", "zstd"};

	compare_file("cxx", "cxx", NULL, "cxx");
	for (size_t i = 0; i < COUNT_OF(methods); i++) {
		shell("objcopy --only-keep-debug --compress-debug-sections=%s cxx packed",
		      methods[i]);
		compare_file("cxx", "packed", NULL, "cxx");
	}
}

TEST(files_shared_by_dwz_agree)
{
	static const char *const options[] = {"", "--dwarf-5"};

	for (size_t i = 0; i < COUNT_OF(options); i++) {
		AUTO(index_unmap) struct index index = {0};

		shell("cp cxx one; cp cxx two; rm -f shared; dwz %s -m shared one two", options[i]);
		compare_file("cxx", "one", "shared", "cxx");
		assert_int_equal(BUILD_INDEX(&index, "cxx", "one", "cxx"), -ESTALE);
		require(BUILD_INDEX(&index, "cxx", "one"));
		assert_false(index.header->flags & INDEX_HAS_SOURCE_MAP);
		assert_string_equal(index_string(&index, index_links(&index).shared_path),
		                    "shared");
	}
}

/* Whether any address is in an inlined copy of that function, or with NULL, at that line. */
static bool is_anywhere(const struct index *index, const char *name, uint32_t line)
{
	struct source_frame frames[MAX_FRAMES];

	for (uint64_t at = 0; at < 256 * KIB; at++) {
		size_t count = source_map_find(index, index->header->base + at, frames, MAX_FRAMES);

		for (size_t i = 0; i < count; i++)
			if (name ? i + 1 < count && text_equal(frames[i].name, name)
			         : frames[i].line == line)
				return true;
	}
	return false;
}

TEST(a_name_without_linkage_is_qualified)
{
	AUTO(index_unmap) struct index index = {0};

	require(BUILD_INDEX(&index, "cxx", "cxx"));
	assert_true(is_anywhere(&index, "words::(anonymous namespace)::Mixer::mix<69069>", 0));
}

TEST(discarded_code_lends_no_lines)
{
	static const char *const linkers[] = {"bfd", "gold", "lld"};

	shell("{ echo 'volatile int x; void unused(void) {'; yes 'x++;' | head -n 2000; "
	      "echo '} int main(void) { return x; }'; } >gc.c; gcc -g -ffunction-sections -c gc.c");
	for (size_t i = 0; i < COUNT_OF(linkers); i++) {
		AUTO(index_unmap) struct index index = {0};

		shell("gcc -fuse-ld=%s -Wl,--gc-sections -o gc gc.o", linkers[i]);
		require(BUILD_INDEX(&index, "gc", "gc"));
		assert_true(is_anywhere(&index, NULL, 2002));
		for (uint32_t line = 1; line <= 2001; line += 40)
			assert_false(is_anywhere(&index, NULL, line));
	}
}

TEST(split_dwarf_gives_lines)
{
	AUTO(index_unmap) struct index index = {0};

	shell("printf '\\n\\nint main(void) { return 0; }' >split.c");
	shell("gcc -O2 -g -gsplit-dwarf -o split split.c");
	require(BUILD_INDEX(&index, "split", "split"));
	assert_true(is_anywhere(&index, NULL, 3));
}

TEST(a_debug_file_of_another_build_is_refused)
{
	static const char *const ids[] = {"sha1", "none", "0x0123456789abcdef"};

	shell("echo 'int main(int n, char **v) { return VALUE; }' >old.c");
	for (size_t i = 0; i < COUNT_OF(ids); i++) {
		AUTO(index_unmap) struct index index = {0};

		shell("for v in 0 n*n*n; do gcc -g -Wl,--build-id=%s -DVALUE=$v -o new old.c; "
		      "touch new.debug; mv new.debug old.debug; "
		      "objcopy --only-keep-debug new new.debug; done; "
		      "objcopy --strip-all --add-gnu-debuglink=new.debug new",
		      ids[i]);
		assert_int_equal(BUILD_INDEX(&index, "new", "old.debug"), -ESTALE);
		require(BUILD_INDEX(&index, "new", "new.debug"));
	}
}

static int set_up(__attribute__((unused)) void **state)
{
	assert_non_null(mkdtemp(folder));
	/* The second unit has copies of templates that the linker merges with the first's. */
	shell("printf '#include <map>\\n#include <string>\\nint second(std::map<std::string, int> "
	      "&m) { return m[\"a\"]; }' >second.cc; g++ -O2 -g -o cxx " TWO_UNITS);
	return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
	shell("rm -r %s", folder);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_c_library_agrees),
		cmocka_unit_test(compilers_and_versions_agree),
		cmocka_unit_test(compressed_files_agree),
		cmocka_unit_test(files_shared_by_dwz_agree),
		cmocka_unit_test(a_name_without_linkage_is_qualified),
		cmocka_unit_test(discarded_code_lends_no_lines),
		cmocka_unit_test(split_dwarf_gives_lines),
		cmocka_unit_test(a_debug_file_of_another_build_is_refused),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
