#include "collect/jit/late.h"

#include <fcntl.h>

#include "base/io.h"
#include "collect/jit/placeholder.h"
#include "collect/jit/state.h"
#include "profile/codec.h"

/* What ended processes may take while the windows that they are in wait for another. */
#define MAX_ENDED_BYTES (32 * MIB)

/* /tmp is often memory, so /var/tmp comes first. */
static FILE *open_nameless_file(void)
{
	const char *folders[] = {secure_getenv("TMPDIR"), "/var/tmp"};

	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		AUTO_CLOSE int fd =
			folders[i] ? open(folders[i], O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) : -1;
		FILE *file = fd < 0 ? NULL : fdopen(fd, "r+");

		if (file) {
			(void)TAKE_FD(fd);
			return file;
		}
	}
	return tmpfile();
}

static bool enqueue(struct late_windows *late, const struct batch *batch)
{
	AUTO(buffer_release) struct buffer bytes = {0};
	struct error ignored;
	int fd;

	late->file = late->file ?: open_nameless_file();
	if (!late->file || batch_encode(batch, NULL, &bytes, &ignored) < 0)
		return false;
	fd = fileno(late->file);
	if (lseek(fd, late->tail, SEEK_SET) < 0 ||
	    io_write_all(fd, &bytes.size, sizeof(bytes.size)) < 0 ||
	    io_write_all(fd, bytes.data, bytes.size) < 0)
		return false;
	late->tail += (int64_t)(sizeof(bytes.size) + bytes.size);
	return true;
}

static int dequeue(struct late_windows *late, struct batch **ret, struct error *err)
{
	AUTO_FREE void *bytes = NULL;
	int fd = fileno(late->file);
	size_t size;

	if (lseek(fd, late->head, SEEK_SET) < 0 || io_read_exactly(fd, &size, sizeof(size)) < 0 ||
	    !(bytes = malloc(size)) || io_read_exactly(fd, bytes, size) < 0)
		return error_set(err, -EIO, "cannot read back a window that waited for names: %m");
	late->head += (int64_t)(sizeof(size) + size);
	(void)fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, late->head);
	return batch_decode(bytes, size, ret, err);
}

void late_windows_offer(struct late_windows *late, struct jits *jits, struct batch **batch)
{
	if (!jits->awaited.count || !placeholders_are_in(*batch))
		return;
	if (enqueue(late, *batch))
		batch_free(TAKE_PTR(*batch));
	else
		placeholders_rename(jits, *batch, false);
}

static bool has_ended(const struct jit *jit)
{
	while (jit && jit->is_final)
		jit = jit->parent;
	return !jit;
}

static bool is_round_due(const struct jits *jits)
{
	size_t ended = 0, bytes = 0;

	MAP_FOREACH(entry, &jits->awaited) {
		const struct jit *jit = entry->pointer;

		if (!has_ended(jit))
			continue;
		ended++;
		bytes += sizeof(*jit) + jit_table_bytes(&jit->map.table) +
		         jit_table_bytes(&jit->dump.table);
	}
	return ended && (ended == jits->awaited.count || bytes > MAX_ENDED_BYTES);
}

static int forget_if_leaving(struct map_entry *entry, void *context)
{
	struct jit *jit = entry->pointer;

	(void)context;
	if (!jit->is_leaving)
		return 0;
	jit_drop(jit);
	return 1;
}

int late_windows_take(struct late_windows *late, struct jits *jits, struct batch **ret,
                      struct error *err)
{
	*ret = NULL;
	if (!late->round_ends) {
		if (!is_round_due(jits))
			return 0;
		MAP_FOREACH(entry, &jits->awaited)
			((struct jit *)entry->pointer)->is_leaving = has_ended(entry->pointer);
		late->round_ends = late->tail;
	}
	if (late->head >= late->round_ends) {
		map_remove_if(&jits->awaited, forget_if_leaving, NULL);
		late->round_ends = 0;
		return 1;
	}
	if (dequeue(late, ret, err) < 0)
		return err->code;
	placeholders_rename(jits, *ret, true);
	late_windows_offer(late, jits, ret);
	return 1;
}

void late_windows_release(struct late_windows *late)
{
	fclosep(&late->file);
	*late = (struct late_windows){0};
}
