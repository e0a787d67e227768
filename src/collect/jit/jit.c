/* The life of a process's JIT state: finding its files, and following them until it is gone. */
#include <fcntl.h>
#include <fnmatch.h>

#include "base/text.h"
#include "collect/jit/state.h"

#define MAX_TABLE_BYTES (64 * MIB)
#define MAX_BYTES_IN_ALL (256 * MIB)
#define MAX_ANCESTORS 16
#define MAX_POLL_NS (20 * NS_PER_MS)
/* A perf map has no times, so how often it is read is how well its lines are dated. */
#define BUSY_POLL_NS (100 * NS_PER_MS)
#define IDLE_POLL_NS NS_PER_SECOND
#define URGENT_POLL_NS (10 * NS_PER_MS)
#define BUSY_FOR_NS NS_PER_SECOND
/* Other threads may outlive the first by a moment, and a file's time is not exact. */
#define EXIT_SLACK_NS (20 * NS_PER_MS)
#define MAX_FINISH_NS (10 * NS_PER_SECOND)

struct jit *jit_new(struct jits *jits, pid_t pid, int64_t began)
{
	struct jit *jit = malloc(sizeof(*jit));

	if (jit)
		*jit = (struct jit){
			.jits = jits,
			.references = 1,
			.id = ++jits->last_id,
			.pid = pid,
			.lifetime = {began, INT64_MAX},
			.home = HOME_CLOSED,
			.map = {.fd = -1},
			.dump = {.fd = -1, .is_jitdump = true},
		};
	return jit;
}

struct jit *jit_fork(struct jit *parent, pid_t pid, int64_t time)
{
	struct jit *jit;

	if (!parent || (!parent->home.pid && !parent->parent) || parent->ancestors == MAX_ANCESTORS)
		return NULL;
	jit = jit_new(parent->jits, pid, time);
	if (!jit)
		return NULL;
	jit->parent = jit_hold(parent);
	jit->forked = time;
	jit->ancestors = parent->ancestors + 1;
	jit->runtime = parent->runtime;
	jit->jvm.flags = parent->jvm.flags;
	return jit;
}

struct jit *jit_hold(struct jit *jit)
{
	if (jit)
		jit->references++;
	return jit;
}

static void free_jit(struct jit *jit)
{
	struct jits *jits = jit->jits;

	for (size_t i = 0; jit->is_in_use && i < jits->in_use.count; i++)
		if (jits->in_use.items[i] == jit)
			jits->in_use.items[i] = jits->in_use.items[--jits->in_use.count];
	jvm_release(jit);
	feed_release(&jit->map);
	feed_release(&jit->dump);
	home_close(&jit->home);
	free(jit);
}

void jit_drop(struct jit *jit)
{
	while (jit && --jit->references == 0) {
		struct jit *parent = jit->parent;

		free_jit(jit);
		jit = parent;
	}
}

static void find_home(struct jit *jit, pid_t tid)
{
	int64_t started;

	if (jit->home.tmp >= 0 || jit->lifetime.ended != INT64_MAX)
		return;
	jit->home_error = home_open(&jit->home, jit->pid, tid);
	if (!jit->lifetime.began && (started = home_start_time(&jit->home)))
		jit->lifetime.began = started - wall_now() + monotonic_now();
}

static void open_jitdump(struct jit *jit, struct mapped_file file)
{
	struct stat status;
	int fd;

	find_home(jit, file.tid);
	/* A child inherits the mapping of its parent's file. */
	if (file.inode == jit->dump.inode || (jit->parent && file.inode == jit->parent->dump.inode))
		return;
	file.mapped_at = 0;
	fd = mapped_file_open(&file, &status);
	if (fd >= 0)
		feed_open(&jit->dump, fd, &status);
}

void jit_notice_mapping(struct jit *jit, const struct mapped_file *file)
{
	const char *name = text_basename(file->path);

	if (!jit || jit->is_final)
		return;
	if (text_equal(name, "libjvm.so"))
		jit->runtime = RUNTIME_JVM;
	else if (text_equal(name, "libcoreclr.so"))
		jit->runtime = RUNTIME_DOTNET;
	else if (text_equal(name, "node") || text_equal(name, "nodejs") ||
	         text_starts_with(name, "libnode.so"))
		jit->runtime = RUNTIME_NODE;
	else if (fnmatch("jit-*.dump", name, 0) == 0)
		open_jitdump(jit, *file);
	else if (!jit->home.pid &&
	         (text_starts_with(file->path, "//anon") ||
	          text_starts_with(file->path, "/memfd:") || text_starts_with(file->path, "/dev/")))
		find_home(jit, file->tid);
}

static void notice_listed_mapping(const struct mapped_file *file, void *jit)
{
	jit_notice_mapping(jit, file);
}

void jit_use(struct jit *jit, pid_t tid)
{
	for (; jit && !jit->is_in_use; jit = jit->parent, tid = jit ? jit->pid : 0) {
		if (ARRAY_PUSH(jit->jits->in_use, jit) < 0)
			return;
		jit->is_in_use = true;
		find_home(jit, tid);
		if (jit->lifetime.ended == INT64_MAX && !home_process_is_gone(&jit->home))
			(void)mapped_files_read(tid, notice_listed_mapping, jit);
		jit->map.is_snapshot = jit->runtime == RUNTIME_JVM;
		jit->changed = monotonic_now();
		jit_poll(jit);
	}
}

static void look_for_map(struct jit *jit)
{
	struct stat status;
	char name[32];
	int fd;

	(void)snprintf(name, sizeof(name), "perf-%d.map", jit->home.own_pid);
	if (jit->home.tmp < 0 || fstatat(jit->home.tmp, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    status.st_ino == jit->map.inode)
		return;
	fd = home_open_file(&jit->home, name, &status);
	jit->map_error = MIN(fd, 0);
	if (fd >= 0)
		feed_open(&jit->map, fd, &status);
}

static void limit_memory(struct jits *jits)
{
	struct feed *largest = NULL;
	size_t total = 0, most = 0;

	ARRAY_FOREACH(jit, jits->in_use) {
		struct feed *feeds[] = {&(*jit)->map, &(*jit)->dump};

		for (size_t i = 0; i < COUNT_OF(feeds); i++) {
			size_t bytes = jit_table_bytes(&feeds[i]->table);

			total += bytes;
			largest = bytes > most ? feeds[i] : largest;
			most = MAX(most, bytes);
		}
	}
	if (largest && (most > MAX_TABLE_BYTES || total > MAX_BYTES_IN_ALL))
		feed_shrink(largest);
}

bool jit_is_behind(const struct jit *jit)
{
	return !jit->is_final && ((jit->map.is_behind && !jit->map.is_throttled) ||
	                          (jit->dump.is_behind && !jit->dump.is_throttled));
}

/* Its files are let go at once, so that a container's file systems can go too. */
static void make_final(struct jit *jit)
{
	jit->is_final = true;
	jvm_release(jit);
	closep(&jit->map.fd);
	closep(&jit->dump.fd);
	home_close(&jit->home);
}

static void check_alive(struct jit *jit, int64_t now)
{
	if (jit->lifetime.ended != INT64_MAX)
		return;
	if (home_process_is_gone(&jit->home))
		jit->lifetime.ended =
			(jit->exited > jit->seen_alive ? jit->exited : now) + EXIT_SLACK_NS;
	else
		jit->seen_alive = now;
}

static int64_t poll_due(const struct jit *jit)
{
	if (jit->is_final)
		return INT64_MAX;
	if (jit_is_behind(jit))
		return jit->polled + NS_PER_MS;
	if (jit->jvm.helper || jit->polled - jit->exited < BUSY_FOR_NS)
		return jit->polled + URGENT_POLL_NS;
	if (jit->polled - jit->changed < BUSY_FOR_NS &&
	    jit->polled - jit->sampled < 2 * IDLE_POLL_NS)
		return jit->polled + BUSY_POLL_NS;
	if (jvm_will_answer(jit, jit->polled + IDLE_POLL_NS))
		return MAX(jit->jvm.next_ask, jit->polled + URGENT_POLL_NS);
	/* On a common grid, so that many processes cost one wake-up. */
	return jit->polled - jit->polled % IDLE_POLL_NS + IDLE_POLL_NS;
}

void jit_poll(struct jit *jit)
{
	int64_t now = monotonic_now();
	bool changed;

	if (jit->is_final || !jit->is_in_use)
		return;
	jit->polled = now;
	check_alive(jit, now);
	if (jit->runtime == RUNTIME_JVM)
		jvm_poll(jit, now);
	look_for_map(jit);
	changed = feed_step(&jit->map, jit->lifetime);
	if (feed_step(&jit->dump, jit->lifetime) || changed) {
		jit->changed = now;
		limit_memory(jit->jits);
	}
	if (jit->lifetime.ended != INT64_MAX && !jit_is_behind(jit))
		make_final(jit);
	jit->jits->next_poll = MIN(jit->jits->next_poll, poll_due(jit));
}

void jit_notice_exit(struct jit *jit, int64_t time)
{
	if (!jit)
		return;
	jit->exited = time;
	jit_poll(jit);
}

void jit_end(struct jit *jit)
{
	if (jit && jit->references > 1) {
		check_alive(jit, monotonic_now());
		jit->lifetime.ended = MIN(jit->lifetime.ended, monotonic_now() + EXIT_SLACK_NS);
		jit_poll(jit);
	}
	jit_drop(jit);
}

void jits_poll(struct jits *jits)
{
	int64_t began = monotonic_now();

	jvm_reap_helpers(jits);
	if (began < jits->next_poll)
		return;
	jits->next_poll = INT64_MAX;
	ARRAY_FOREACH(jit, jits->in_use) {
		if (poll_due(*jit) <= began && monotonic_now() - began < MAX_POLL_NS)
			jit_poll(*jit);
		jits->next_poll = MIN(jits->next_poll, poll_due(*jit));
	}
}

void jits_finish(struct jits *jits, int64_t deadline)
{
	bool is_waiting = true;

	deadline = MIN(deadline, monotonic_now() + MAX_FINISH_NS);
	jits->is_finishing = true;
	while (is_waiting && monotonic_now() < deadline) {
		is_waiting = false;
		ARRAY_FOREACH(jit, jits->in_use) {
			jit_poll(*jit);
			is_waiting |= jit_is_behind(*jit);
		}
		jvm_reap_helpers(jits);
		is_waiting |= jits->helpers > 0;
		if (jits->helpers)
			(void)usleep(NS_PER_MS / NS_PER_US);
	}
	ARRAY_FOREACH(jit, jits->in_use)
		make_final(*jit);
}

void jits_release(struct jits *jits)
{
	MAP_FOREACH(entry, &jits->awaited)
		jit_drop(entry->pointer);
	map_release(&jits->awaited);
	ARRAY_FREE(jits->in_use);
	ARRAY_FREE(jits->left_helpers);
}
