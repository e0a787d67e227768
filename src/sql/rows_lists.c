/* The views that read no blocks: the frames of a stack, and snapshots. */
#include "sql/walk.h"

#define FRAMES_USAGE "write FROM stacks AS s, frames(s.stack_id)"

static int not_a_stack(struct walk *walk, struct error *err)
{
	return error_set(err, -EINVAL, "'%.100s' is no stack_id of this database: " FRAMES_USAGE,
	                 walk->narrowing.argument);
}

/* A stack_id is the store's numbers of its frames, root first, with dots between. */
static int list_frames(struct walk *walk, struct error *err)
{
	char *at = walk->narrowing.argument;

	if (!at)
		return error_set(err, -EINVAL, "frames needs a stack: " FRAMES_USAGE);
	walk->refs.count = 0;
	while (*at) {
		size_t digits = strspn(at, "0123456789");

		if (!digits)
			return not_a_stack(walk, err);
		if (ARRAY_PUSH(walk->refs, strtoull(at, NULL, 10)) < 0)
			return error_nomem(err);
		at += digits + (at[digits] == '.');
	}
	walk->item_count = walk->refs.count;
	return 0;
}

static int load_frame(struct walk *walk, size_t item, struct error *err)
{
	uint64_t ref = walk->refs.items[item];
	struct function function;
	int status = functions_find(&walk->functions, ref, &function, err)
	                     ?: store_read_frame(walk->session->store, ref, &walk->row.frame, err);

	if (status < 0)
		return status == -EBADMSG ? not_a_stack(walk, err) : status;
	walk->row.frame.name = frame_table_get(&walk->names, function.frame).name;
	walk->row.frame.image = frame_table_get(&walk->names, function.frame).image;
	/* The store's strings do not outlast another view's reading. */
	buffer_truncate(&walk->text, 0);
	buffer_puts(&walk->text, walk->row.frame.file);
	walk->row.frame.file = buffer_text(&walk->text);
	walk->row.depth = item;
	return walk->text.failed ? error_nomem(err) : 1;
}

const struct row_source frame_rows = {.list = list_frames, .load_item = load_frame};

static int list_snapshots(struct walk *walk, struct error *err)
{
	if (store_list_snapshots(walk->session->store, &walk->snapshots, err) < 0)
		return err->code;
	walk->item_count = walk->snapshots.entries.count;
	return 0;
}

static int load_snapshot(struct walk *walk, size_t item, struct error *err)
{
	const struct catalog_entry *entry = &walk->snapshots.entries.items[item];

	(void)err;
	walk->row =
		(struct row){.name = entry->name, .time = entry->time, .matchers = entry->where};
	return 1;
}

const struct row_source snapshot_rows = {.list = list_snapshots, .load_item = load_snapshot};
