#include "collect/debug_search.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "collect/in_root.h"

#define DEBUG_FOLDER "/usr/lib/debug"

static bool is_our_root(int folder)
{
	struct statx ours, theirs;

	return statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) == 0 &&
	       statx(folder, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs) == 0 &&
	       ours.stx_mnt_id == theirs.stx_mnt_id && ours.stx_ino == theirs.stx_ino;
}

void foreign_root_hold(struct foreign_root *root, pid_t tid)
{
	AUTO_CLOSE int folder = -1;
	char path[32];

	if (root->folder >= 0)
		return;
	(void)snprintf(path, sizeof(path), "/proc/%d/root", tid);
	folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0 || is_our_root(folder))
		return;
	(void)snprintf(path, sizeof(path), "/proc/%d/ns/mnt", tid);
	*root = (struct foreign_root){TAKE_FD(folder), open(path, O_RDONLY | O_CLOEXEC)};
}

void foreign_root_release(struct foreign_root *root)
{
	closep(&root->folder);
	closep(&root->mounts);
}

/* Anyone can copy a build id into a file of lies, and put that into /tmp or a namespace. */
static bool is_trusted(const struct debug_search *search, const struct stat *status)
{
	return !(status->st_mode & S_IWOTH) &&
	       (status->st_uid == 0 || status->st_uid == search->owner ||
	        status->st_uid == geteuid());
}

static PRINTF_LIKE(3) void look_at(struct debug_search *search, int root, const char *format, ...)
{
	AUTO_CLOSE int fd = -1;
	char path[PATH_MAX];
	struct stat status;
	va_list arguments;
	uint64_t version;

	va_start(arguments, format);
	(void)vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	fd = in_root_open_file(root, path, &status);
	if (fd < 0)
		return;
	if (!is_trusted(search, &status)) {
		log_debug("%s is not used: another user owns it or may write to it", path);
		return;
	}
	version = hash_bytes((uint64_t[]){status.st_dev, status.st_ino, status.st_size,
	                                  timespec_ns(status.st_ctim)},
	                     4 * sizeof(uint64_t));
	ARRAY_FOREACH(known, search->found)
		if (known->version == version)
			return;
	if (ARRAY_PUSH(search->found, (struct candidate){fd, version}) == 0)
		(void)TAKE_FD(fd);
}

static void look_by_id(struct debug_search *search, int root, const char *id)
{
	if (strlen(id) > 2)
		look_at(search, root, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
}

/* With the last slash. */
static int folder_length(const char *path)
{
	return (int)(text_basename(path) - path);
}

static void look_for_image(struct debug_search *search, int root, const char *path,
                           const struct index *index)
{
	const char *name = index_string(index, index_links(index).debug_name);
	int length = folder_length(path);

	look_by_id(search, root, index->header->build_id);
	if (!*name || strchr(name, '/') || *path != '/')
		return;
	if (!text_equal(name, path + length))
		look_at(search, root, "%.*s%s", length, path, name);
	look_at(search, root, "%.*s.debug/%s", length, path, name);
	look_at(search, root, DEBUG_FOLDER "%.*s%s", length, path, name);
}

void debug_search_for_image(struct debug_search *search, const char *path,
                            const struct index *index)
{
	if (search->root.folder >= 0)
		look_for_image(search, search->root.folder, path, index);
	look_for_image(search, -1, path, index);
}

static void look_for_shared(struct debug_search *search, int root, const char *debug_path,
                            const struct index *index)
{
	struct index_links links = index_links(index);
	const char *path = index_string(index, links.shared_path);

	look_at(search, root, "%.*s%s", *path == '/' ? 0 : folder_length(debug_path), debug_path,
	        path);
	look_by_id(search, root, index_string(index, links.shared_id));
}

void debug_search_for_shared(struct debug_search *search, int fd, const struct index *index)
{
	char link[32], path[PATH_MAX] = "";

	(void)snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, path, sizeof(path) - 1) < 0)
		path[0] = '/';
	if (search->root.folder >= 0)
		look_for_shared(search, search->root.folder, path, index);
	look_for_shared(search, -1, path, index);
}

int debug_search_take(struct debug_search *search)
{
	struct candidate *first = search->found.items;
	int fd;

	if (!search->found.count)
		return -1;
	fd = first->fd;
	memmove(first, first + 1, --search->found.count * sizeof(*first));
	return fd;
}

void debug_search_clear(struct debug_search *search)
{
	ARRAY_FOREACH(candidate, search->found)
		closep(&candidate->fd);
	ARRAY_FREE(search->found);
}
