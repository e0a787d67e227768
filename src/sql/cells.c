/* A row's columns as SQL values. Only those that a statement uses are worked out. */
#include <inttypes.h>

#include "base/decimal.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/export.h"
#include "sql/walk.h"

/* What is unknown is NULL, never "" or 0. */
static void put_text(sqlite3_context *out, const char *text)
{
	if (text && *text)
		sqlite3_result_text(out, text, -1, SQLITE_TRANSIENT);
}

static void put_known(sqlite3_context *out, uint64_t number)
{
	if (number)
		sqlite3_result_int64(out, (int64_t)number);
}

static void put_decimal(sqlite3_context *out, int64_t value, unsigned scale)
{
	if (value % power_of_ten(scale))
		sqlite3_result_double(out, decimal_to_double(value, scale));
	else
		sqlite3_result_int64(out, value / power_of_ten(scale));
}

const char *walk_label(const struct walk *walk, uint32_t labels, const char *key)
{
	const char *value = labels_get(batch_get_labels(walk->batch, labels), key);

	return !*value && text_equal(key, "host") ? batch_text(walk->batch, walk->batch->host)
	                                          : value;
}

static void build_labels(struct walk *walk)
{
	struct labels labels = batch_get_labels(walk->batch, walk->row.labels);
	const char *host = walk_label(walk, walk->row.labels, "host");

	json_open(&walk->text, NULL, '{');
	if (*host)
		json_string(&walk->text, "host", host);
	LABELS_FOREACH(key, labels)
		if (!text_equal(key, "host"))
			json_string(&walk->text, key, label_value(key));
	json_close(&walk->text, '}');
}

static void build_stack(struct walk *walk, bool as_id)
{
	const struct batch *batch = walk->batch;

	walk->path.count = 0;
	for (uint32_t node = walk->row.stack; node; node = tree_get(&batch->tree, node).parent)
		walk->text.failed |= ARRAY_PUSH(walk->path, node) < 0;
	for (size_t left = walk->path.count; left--;) {
		uint32_t node = walk->path.items[left];

		if (as_id)
			buffer_printf(&walk->text, "%" PRIu64,
			              batch->frame_refs.items[tree_get(&batch->tree, node).frame]);
		else
			folded_put_frame(&walk->text, walk_frame(walk, node));
		if (left)
			buffer_putc(&walk->text, as_id ? '.' : ';');
	}
}

static void put_built(struct walk *walk, enum column column, sqlite3_context *out)
{
	buffer_truncate(&walk->text, 0);
	if (column == COLUMN_LABELS)
		build_labels(walk);
	else if (column == COLUMN_RUN)
		for (size_t i = 0; i < RUN_ID_SIZE; i++)
			buffer_printf(&walk->text, "%02x", walk->batch->run[i]);
	else
		build_stack(walk, column == COLUMN_STACK_ID);
	if (walk->text.failed)
		sqlite3_result_error_nomem(out);
	else
		put_text(out, buffer_text(&walk->text));
}

/* An import may carry these as plain labels. */
static void put_thread(const struct walk *walk, enum column column, sqlite3_context *out)
{
	struct thread thread = batch_get_thread(walk->batch, walk->row.thread);
	const char *label = walk_label(walk, walk->row.labels, column_name(column));
	int64_t number = column == COLUMN_PID ? thread.pid : thread.tid;

	if (column == COLUMN_THREAD) {
		put_text(out, *label ? label : batch_text(walk->batch, thread.name));
		return;
	}
	(void)text_to_number(label, 1, INT64_MAX, &number);
	put_known(out, number);
}

static struct frame frame_of(const struct walk *walk)
{
	return walk->row.stack ? walk_frame(walk, walk->row.stack) : walk->row.frame;
}

/* The line that a sample was running, which for one in the kernel is that of the call. */
static void put_source(struct walk *walk, enum column column, sqlite3_context *out)
{
	const struct batch *batch = walk->batch;
	struct frame frame = walk->row.frame;
	const struct source_line *line = NULL;
	uint32_t node = walk->row.stack;
	size_t count = 0;

	if (batch)
		line = batch_get_lines(batch, walk->row.lines, &count);
	for (uint32_t depth = 0; count && node && depth < line->depth; depth++)
		node = tree_get(&batch->tree, node).parent;
	if (column == COLUMN_LINE)
		put_known(out, count ? line->line : frame.line);
	else if (count && line->file)
		put_text(out, batch_text(batch, line->file));
	else if (count && node &&
	         store_read_frame(walk->session->store,
	                          batch->frame_refs.items[tree_get(&batch->tree, node).frame],
	                          &frame, &walk->session->failure) < 0)
		sqlite3_result_error(out, walk->session->failure.message, -1);
	else
		put_text(out, frame.file);
}

static const char *text_of(const struct walk *walk, enum column column)
{
	const struct row *row = &walk->row;

	switch (column) {
	case COLUMN_RESOLUTION:
		return tier_name(walk->block->tier);
	case COLUMN_HOST:
	case COLUMN_COMM:
		return walk_label(walk, row->labels, column_name(column));
	case COLUMN_TYPE:
		return row->type;
	case COLUMN_UNIT:
		return row->unit;
	case COLUMN_FUNCTION:
		return frame_of(walk).name;
	case COLUMN_IMAGE:
		return frame_of(walk).image;
	case COLUMN_KIND:
		return frame_kind_name(row->frame.kind);
	case COLUMN_DOMAIN:
		return row->domain;
	case COLUMN_NAME:
		return row->name;
	case COLUMN_TRACK:
		return row->track;
	case COLUMN_TOPIC:
		return batch_text(walk->batch, row->note->key.topic);
	case COLUMN_CODE:
		return batch_text(walk->batch, row->note->key.code);
	case COLUMN_MESSAGE:
		return batch_text(walk->batch, row->note->key.message);
	case COLUMN_MATCHERS:
		return row->matchers;
	default:
		return walk->narrowing.argument;
	}
}

static int64_t integer_of(const struct row *row, enum column column)
{
	switch (column) {
	case COLUMN_TIME:
		return row->time.from;
	case COLUMN_UNTIL:
		return row->time.to;
	case COLUMN_IS_LEVEL:
		return !!(row->flags & SERIES_LEVEL);
	case COLUMN_ESTIMATED:
		return !!(row->flags & SERIES_ESTIMATED);
	case COLUMN_IS_LOSS:
		return row->note->key.is_loss;
	case COLUMN_DEPTH:
		return row->depth;
	case COLUMN_START:
		return row->span->start;
	case COLUMN_DURATION:
		return row->span->duration;
	case COLUMN_WAIT:
		return row->wait;
	case COLUMN_BYTES:
		return row->bytes;
	default:
		return (int64_t)MIN(row->count, INT64_MAX);
	}
}

void walk_put_cell(struct walk *walk, enum column column, sqlite3_context *out)
{
	const struct row *row = &walk->row;

	switch (column) {
	case COLUMN_LABELS:
	case COLUMN_STACK:
	case COLUMN_STACK_ID:
	case COLUMN_RUN:
		put_built(walk, column, out);
		break;
	case COLUMN_PID:
	case COLUMN_TID:
	case COLUMN_THREAD:
		put_thread(walk, column, out);
		break;
	case COLUMN_FILE:
	case COLUMN_LINE:
		put_source(walk, column, out);
		break;
	case COLUMN_VALUE:
		put_decimal(out, row->value, row->scale);
		break;
	case COLUMN_SELF:
		put_decimal(out, row->self, row->scale);
		break;
	case COLUMN_TOTAL:
		put_decimal(out, row->total, row->scale);
		break;
	case COLUMN_MIN:
		put_decimal(out, row->min, row->scale);
		break;
	case COLUMN_MAX:
		put_decimal(out, row->max, row->scale);
		break;
	case COLUMN_ID:
		put_known(out, row->span->id);
		break;
	case COLUMN_PARENT:
		put_known(out, row->span->parent);
		break;
	case COLUMN_CAUSE:
		put_known(out, row->span->cause);
		break;
	default:
		if (text_equal(column_type(column), "TEXT"))
			put_text(out, text_of(walk, column));
		else if (column != COLUMN_COUNT || !(row->flags & SERIES_UNCOUNTED))
			sqlite3_result_int64(out, integer_of(row, column));
	}
}
