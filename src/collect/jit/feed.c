#include "collect/jit/feed.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"

#define STEP_BYTES (512 * KIB)
/* An endless file gets this much at once, and then this much a second. */
#define BURST_BYTES ((int64_t)(256 * MIB))
#define BYTES_PER_SECOND ((int64_t)(2 * MIB))
#define FINGERPRINT_BYTES 2048

static void rewind_feed(struct feed *feed)
{
	feed->offset = 0;
	feed->size = -1;
	if (feed->is_jitdump)
		feed->dump = (struct jitdump_reader){0};
	else
		feed->map = (struct perf_map_reader){.skips_known = feed->table.codes.count > 0};
}

void feed_open(struct feed *feed, int fd, const struct stat *status)
{
	closep(&feed->fd);
	feed->fd = fd;
	feed->inode = status->st_ino;
	feed->opened = feed->opened ?: monotonic_now();
	rewind_feed(feed);
}

/* Of both ends of what has been read. */
static uint64_t take_fingerprint(const struct feed *feed)
{
	char ends[2 * FINGERPRINT_BYTES] = {0};
	int64_t size = MIN(feed->offset, FINGERPRINT_BYTES);

	if (pread(feed->fd, ends, size, 0) < 0 ||
	    pread(feed->fd, ends + size, size, feed->offset - size) < 0)
		return 0;
	return hash_bytes(ends, 2 * size);
}

/* Files are stamped by a clock that lags by up to a tick, which this adds. */
static int64_t written_by(const struct stat *status)
{
	int64_t stamp = MIN(timespec_ns(status->st_mtim), timespec_ns(status->st_ctim));
	int64_t wall = wall_now(), now = monotonic_now();
	struct timespec tick = {0};

	(void)clock_getres(CLOCK_REALTIME_COARSE, &tick);
	return now - MAX(wall - stamp - 2 * timespec_ns(tick), 0);
}

static bool has_had_its_share(struct feed *feed, int64_t now)
{
	int64_t earned = (now - feed->opened) / NS_PER_SECOND * BYTES_PER_SECOND;

	feed->bytes_read = MAX(feed->bytes_read, earned);
	return feed->bytes_read > earned + BURST_BYTES;
}

static size_t parse(struct feed *feed, const char *bytes, size_t size, struct lifetime lifetime,
                    int64_t written)
{
	int64_t from = MIN(MAX(feed->read_until, lifetime.began), written);
	double share = (double)size / (double)MAX(feed->size - feed->offset, (int64_t)size);
	int64_t to = from + (int64_t)(share * (double)(written - from));

	feed->read_until = to;
	if (feed->is_jitdump)
		return jitdump_read(&feed->dump, &feed->table, bytes, size,
		                    &(struct jitdump_times){lifetime.began, monotonic_now(), to});
	/* A sample between two snapshots goes by the nearer. */
	if (feed->is_snapshot)
		from = to = feed->written + (written - feed->written) / 2;
	return perf_map_read(&feed->map, &feed->table, bytes, size, from, to);
}

static void read_part(struct feed *feed, struct lifetime lifetime, int64_t written)
{
	off_t data = feed->is_jitdump ? feed->offset : lseek(feed->fd, feed->offset, SEEK_DATA);
	AUTO_FREE char *bytes = malloc(STEP_BYTES);
	ssize_t size;
	size_t used;

	feed->is_behind = false;
	if (!bytes || (data < 0 && errno == ENXIO))
		return;
	feed->offset = MAX(feed->offset, data);
	size = pread(feed->fd, bytes, MIN(MAX(feed->size - feed->offset, 0), (int64_t)STEP_BYTES),
	             feed->offset);
	if (size <= 0)
		return;
	used = parse(feed, bytes, size, lifetime, written);
	feed->is_behind = used && feed->offset + size < feed->size;
	feed->offset += (int64_t)used;
	feed->bytes_read += size;
}

/* A writer that died, or that lists its code once, may leave out the last newline. */
static void read_last_line(struct feed *feed, int64_t written)
{
	char line[PERF_MAP_MAX_LINE];
	ssize_t size = pread(feed->fd, line, MIN(feed->size - feed->offset, PERF_MAP_MAX_LINE - 1),
	                     feed->offset);

	if (size <= 0)
		return;
	line[size++] = '\n';
	(void)perf_map_read(&feed->map, &feed->table, line, size, written, written);
	feed->offset = feed->size;
}

static bool read_changes(struct feed *feed, const struct stat *status, struct lifetime lifetime)
{
	int64_t written = written_by(status);

	if (feed->offset &&
	    (status->st_size < feed->offset || take_fingerprint(feed) != feed->fingerprint))
		rewind_feed(feed);
	feed->size = status->st_size;
	feed->modified = timespec_ns(status->st_mtim);
	/* Pids are reused, so a perf map may be an earlier or a later program's. */
	if (!feed->is_jitdump && !feed->offset) {
		feed->was_stale = written < lifetime.began;
		if (written > lifetime.ended) {
			feed->is_behind = false;
			closep(&feed->fd);
			return false;
		}
	}
	if (feed->was_stale && !feed->offset)
		feed->offset = feed->size;
	else
		read_part(feed, lifetime, written);
	feed->fingerprint = take_fingerprint(feed);
	if (!feed->is_behind)
		feed->written = written;
	return true;
}

bool feed_step(struct feed *feed, struct lifetime lifetime)
{
	int64_t now = monotonic_now();
	struct stat status;
	bool changed;

	if (feed->fd < 0 || fstat(feed->fd, &status) < 0) {
		feed->is_behind = false;
		return false;
	}
	changed = feed->is_behind || status.st_size != feed->size ||
	          timespec_ns(status.st_mtim) != feed->modified;
	feed->is_throttled = changed && has_had_its_share(feed, now);
	if (feed->is_throttled)
		return false;
	changed = changed && read_changes(feed, &status, lifetime);
	if (feed->is_behind)
		return changed;
	if (lifetime.ended != INT64_MAX && !feed->is_jitdump && feed->offset < feed->size)
		read_last_line(feed, feed->written);
	feed->read_until = now;
	return changed;
}

void feed_shrink(struct feed *feed)
{
	feed->has_forgotten |= jit_table_shrink(&feed->table);
	if (feed->is_jitdump)
		feed->dump.line_count = 0;
}

void feed_release(struct feed *feed)
{
	closep(&feed->fd);
	jit_table_release(&feed->table);
}
