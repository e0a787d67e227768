#include "collect/calls/search.h"

#include <fcntl.h>
#include <limits.h>

#include "base/io.h"
#include "base/text.h"
#include "collect/in_root.h"

#define USUAL_FOLDERS                                                                              \
	"/lib:/usr/lib:/lib64:/usr/lib64:/usr/local/lib:/usr/local/lib64:/opt/rocm/lib:"           \
	"/usr/local/cuda/lib64:/usr/lib64/openmpi/lib:/usr/lib64/mpich/lib"
#define LINKER_SETTINGS "/etc/ld.so.conf.d"

struct search {
	struct libraries *found;
	const struct targets *targets;
	int root; /* negative for our own */
};

void libraries_add(struct libraries *libraries, int fd, const char *path, uint64_t targets)
{
	struct library library = {.targets = targets};
	AUTO_CLOSE int held = fd;

	if (fd < 0 || fstat(fd, &library.status) < 0)
		return;
	ARRAY_FOREACH(old, libraries->list) {
		if (old->status.st_dev == library.status.st_dev &&
		    old->status.st_ino == library.status.st_ino) {
			old->targets |= targets;
			return;
		}
	}
	if (ARRAY_RESERVE(libraries->list, libraries->list.count + 1) < 0 ||
	    !(library.path = strdup(path))) {
		libraries->failed = true;
		return;
	}
	library.fd = TAKE_FD(held);
	libraries->list.items[libraries->list.count++] = library;
}

void libraries_release(struct libraries *libraries)
{
	ARRAY_FOREACH(library, libraries->list) {
		closep(&library->fd);
		free(library->path);
	}
	ARRAY_FREE(libraries->list);
}

uint64_t targets_naming(const struct targets *targets, const char *path)
{
	uint64_t bits = 0;

	for (size_t i = 0; i < targets->count; i++)
		bits |= (uint64_t)target_names_file(&targets->list[i], path) << i;
	return bits;
}

/* It is called by the name that links lead to, as its frames are. Returns 0 or an errno. */
static int add_path(const struct search *search, int root, const char *path, uint64_t targets)
{
	char link[32], real[PATH_MAX] = "";
	struct stat status;
	int fd = in_root_open_file(root, path, &status);

	(void)snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	libraries_add(search->found, fd, readlink(link, real, sizeof(real) - 1) > 0 ? real : path,
	              targets);
	return MIN(fd, 0);
}

static void search_folder(const struct search *search, const char *folder)
{
	AUTO(closedirp) DIR *entries = in_root_open_folder(search->root, folder);
	char path[2 * PATH_MAX];

	for (const struct dirent *entry; entries && (entry = readdir(entries));) {
		uint64_t targets = targets_naming(search->targets, entry->d_name);

		if (!targets)
			continue;
		(void)snprintf(path, sizeof(path), "%s/%s", folder, entry->d_name);
		(void)add_path(search, search->root, path, targets);
	}
}

/* Takes the next of a list's items into `item`. Returns false at its end. */
static bool next_item(const char **list, char item[PATH_MAX])
{
	size_t length;

	*list += strspn(*list, ":\n");
	length = strcspn(*list, ":\n");
	(void)snprintf(item, PATH_MAX, "%.*s", (int)length, *list);
	*list += length;
	return length;
}

static void search_folders(const struct search *search, const char *list, const char *origin)
{
	char item[PATH_MAX], folder[2 * PATH_MAX];

	while (list && next_item(&list, item)) {
		size_t skipped = text_starts_with(item, "$ORIGIN")     ? strlen("$ORIGIN")
		                 : text_starts_with(item, "${ORIGIN}") ? strlen("${ORIGIN}")
		                                                       : 0;

		(void)snprintf(folder, sizeof(folder), "%s%s", skipped ? origin : "",
		               item + skipped);
		search_folder(search, folder);
	}
}

static void search_system(const struct search *search)
{
	AUTO(closedirp) DIR *entries = in_root_open_folder(search->root, LINKER_SETTINGS);

	for (const struct dirent *entry; entries && (entry = readdir(entries));) {
		AUTO(buffer_release) struct buffer folders = {0};
		AUTO_CLOSE int fd = -1;
		char path[PATH_MAX];
		struct stat status;

		(void)snprintf(path, sizeof(path), LINKER_SETTINGS "/%s", entry->d_name);
		fd = in_root_open_file(search->root, path, &status);
		if (fd >= 0 && io_read_all(fd, 64 * KIB, &folders) == 0)
			search_folders(search, buffer_text(&folders), "");
	}
	search_folders(search, USUAL_FOLDERS, "");
}

static bool find_program(const char *program, char real[PATH_MAX])
{
	const char *list = getenv("PATH") ?: "/bin:/usr/bin";
	char folder[PATH_MAX], path[2 * PATH_MAX];

	if (strchr(program, '/'))
		return realpath(program, real);
	while (next_item(&list, folder)) {
		(void)snprintf(path, sizeof(path), "%s/%s", folder, program);
		if (access(path, X_OK) == 0)
			return realpath(path, real);
	}
	return false;
}

static void search_around_program(const struct search *search, const char *program)
{
	AUTO(sites_release) struct sites sites = {0};
	AUTO_CLOSE int fd = -1;
	char path[PATH_MAX];
	struct error ignored;
	struct stat status;

	search_folders(search, getenv("LD_LIBRARY_PATH"), "");
	search_folders(search, getenv("PATH"), "");
	search_folder(search, ".");
	if (!find_program(program, path))
		return;
	fd = in_root_open_file(-1, path, &status);
	*strrchr(path, '/') = '\0';
	search_folders(search, "$ORIGIN:$ORIGIN/../lib", path);
	if (fd >= 0 && sites_find(fd, NULL, &sites, &ignored) == 0)
		ARRAY_FOREACH(item, sites.items)
			search_folders(search, item->name, path);
}

/* A path may be meant as the process sees it or as we do, so both files are taken. */
static int add_given_path(const struct search *search, size_t number, struct error *err)
{
	const struct target *target = &search->targets->list[number];
	int result = add_path(search, -1, target->library, 1ULL << number);

	if (search->root >= 0 &&
	    add_path(search, search->root, target->library, 1ULL << number) == 0)
		return 0;
	if (result < 0)
		return error_set(err, -EINVAL,
		                 "--trace cannot open %s (%s): check the path, or give the "
		                 "library's name alone",
		                 target->library,
		                 result == -ENOEXEC ? "it is not a file" : strerror(-result));
	return 0;
}

int libraries_search(struct libraries *libraries, const struct targets *targets,
                     const char *program, pid_t pid, struct error *err)
{
	struct search search = {libraries, targets, -1};
	AUTO_CLOSE int root = -1;
	char path[32];

	(void)snprintf(path, sizeof(path), "/proc/%d/root", pid);
	if (pid && !program)
		root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	search.root = root;
	for (size_t i = 0; i < targets->count; i++)
		if (strchr(targets->list[i].library, '/') && add_given_path(&search, i, err) < 0)
			return err->code;
	if (program)
		search_around_program(&search, program);
	search_system(&search);
	return libraries->failed ? error_nomem(err) : 0;
}
