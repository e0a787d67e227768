#include "collect/markers/api_variables.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/text.h"

#define LIBRARY_NAME "libflamewell-markers.so"
/* The names of the libraries that a program needs are near its start. */
#define SEARCHED_BYTES (4 * MIB)
#define SEARCHED_WORDS 64

/* Takes the next entry off a list. Returns its length. */
static size_t next_entry(const char **list, const char **ret_entry)
{
	size_t length = strcspn(*list, ":");

	*ret_entry = *list;
	*list += length + ((*list)[length] != 0);
	return length;
}

/* As under a recording inside another, or with an installed copy. */
static bool is_a_copy(const char *entry, size_t length)
{
	size_t own = strlen(LIBRARY_NAME);

	return length >= own && memcmp(entry + length - own, LIBRARY_NAME, own) == 0 &&
	       !memchr(entry, ' ', length);
}

static int add_to_list(const char *variable, const char *word, bool is_first)
{
	AUTO(buffer_release) struct buffer list = {0};
	const char *rest = getenv(variable) ?: "", *entry;

	if (is_first)
		buffer_puts(&list, word);
	while (*rest) {
		size_t length = next_entry(&rest, &entry);

		if (length && !is_a_copy(entry, length))
			buffer_printf(&list, "%s%.*s", list.size ? ":" : "", (int)length, entry);
	}
	if (!is_first)
		buffer_printf(&list, "%s%s", list.size ? ":" : "", word);
	return list.failed ? -1 : setenv(variable, list.data, 1);
}

static bool has_other_tool(const char *variable, const char *api)
{
	const char *value = getenv(variable);

	if (!value || !*value || is_a_copy(value, strlen(value)))
		return false;
	log_warning("%s takes one tool, and $%s names another, which comes first: unset it to "
	            "record %s",
	            api, variable, api);
	return true;
}

static int set_unless_taken(const char *variable, const char *library, const char *api)
{
	return has_other_tool(variable, api) ? 0 : setenv(variable, library, 1);
}

static bool file_mentions(const char *path, const char *word)
{
	AUTO_FREE char *bytes = NULL;
	AUTO_CLOSE int fd = -1;
	struct stat status;
	ssize_t size;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size)
		return false;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	bytes = malloc(SEARCHED_BYTES);
	size = fd >= 0 && bytes ? read(fd, bytes, SEARCHED_BYTES) : 0;
	return size > 0 && memmem(bytes, size, word, strlen(word));
}

/* Takes the next folder off a list, and joins `name` to it. Returns false at the list's end. */
static bool next_path(const char **folders, const char *name, char path[PATH_MAX])
{
	const char *folder;
	int length;

	if (!*folders || !**folders)
		return false;
	length = (int)next_entry(folders, &folder);
	(void)snprintf(path, PATH_MAX, "%.*s/%s", length ?: 1, length ? folder : ".", name);
	return true;
}

/* In its words, or in the files that they name: the program may be an argument, as of mpirun. */
static bool command_mentions(char *const *command, const char *word)
{
	char path[PATH_MAX];

	for (const char *rest = getenv("PATH"); next_path(&rest, command[0], path);)
		if (file_mentions(path, word))
			return true;
	for (size_t i = 0; i < SEARCHED_WORDS && command[i]; i++)
		if (strstr(command[i], word) || file_mentions(command[i], word))
			return true;
	return false;
}

static bool has_roctx(const char *folders)
{
	char pattern[PATH_MAX];
	bool has_match = false;

	while (!has_match && next_path(&folders, "lib*roctx*.so*", pattern)) {
		glob_t found = {0};

		has_match = glob(pattern, GLOB_NOSORT, NULL, &found) == 0;
		globfree(&found);
	}
	return has_match;
}

/* Preloading can break programs on musl and upsets 32-bit ones, so it needs a reason. */
static bool may_use_roctx(char *const *command)
{
	return access("/dev/kfd", F_OK) == 0 || has_roctx(getenv("LD_LIBRARY_PATH")) ||
	       has_roctx("/opt/rocm*/lib:/usr/lib/*-linux-gnu:/usr/lib64:/usr/local/lib") ||
	       command_mentions(command, "roctx");
}

static void warn_of_libgomp(char *const *command)
{
	if (!strstr(getenv("LD_PRELOAD") ?: "", "omp") && command_mentions(command, "libgomp.so") &&
	    !command_mentions(command, "libomp.so"))
		log_warning(
			"GCC's libgomp reports no OpenMP regions: install LLVM's libomp and run "
			"with LD_PRELOAD=libomp.so.5");
}

static int preload(const char *library)
{
	/* AddressSanitizer wants to come first, but the library replaces nothing that it watches.
	 */
	return add_to_list("ASAN_OPTIONS", "verify_asan_link_order=0", true)
	               ?: add_to_list("LD_PRELOAD", library, false);
}

int api_variables_set(const char *library, char *const *command, struct error *err)
{
	warn_of_libgomp(command);
	(void)has_other_tool("OMP_TOOL_LIBRARIES", "OpenMP");
	/* The first layer is next to the driver, so that other layers see what the program does. */
	if (set_unless_taken("INTEL_LIBITTNOTIFY64", library, "ITT") < 0 ||
	    set_unless_taken("NVTX_INJECTION64_PATH", library, "NVTX") < 0 ||
	    add_to_list("OMP_TOOL_LIBRARIES", library, false) < 0 ||
	    add_to_list("OPENCL_LAYERS", library, true) < 0 ||
	    (may_use_roctx(command) && preload(library) < 0))
		return error_nomem(err);
	return 0;
}
