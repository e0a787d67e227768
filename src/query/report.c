#include "query/report.h"

#include "base/json.h"
#include "base/text.h"
#include "query/merge.h"
#include "query/tally.h"

#define MAX_LEVELS MERGE_MAX_GROUP_KEYS

/* Levels that are not these are positions in the merge's group keys. */
enum {
	BY_FUNCTION = -1,
	BY_IMAGE = -2,
	BY_LINE = -3,
};

/* The rows form a tree, whose frames are their keys. */
struct builder {
	struct report *report;
	int levels[MAX_LEVELS];
	struct merge_options options;
	struct frame_table keys;
	struct tree rows;
	ARRAY(struct sums) sums; /* by row */
	uint32_t *row_of;        /* by node of the outline */
};

static int add_level(struct builder *builder, const char *word, struct error *err)
{
	struct merge_options *options = &builder->options;
	int level = (int)options->group_key_count;
	const char *key = NULL;

	if (text_equal(word, "process"))
		key = "comm";
	else if (text_equal(word, "thread"))
		key = "thread";
	else if (text_starts_with(word, "label:") && word[strlen("label:")])
		key = word + strlen("label:");
	else if (text_equal(word, "function"))
		level = BY_FUNCTION;
	else if (text_equal(word, "image"))
		level = BY_IMAGE;
	else if (text_equal(word, "line"))
		level = BY_LINE;
	else
		return error_set(
			err, -EINVAL,
			"cannot group by '%.100s': write function, image, line, process, thread or "
			"label:KEY, or several with commas between",
			word);
	if (builder->report->levels == MAX_LEVELS)
		return error_set(err, -EINVAL, "a report nests at most %d levels", MAX_LEVELS);
	builder->levels[builder->report->levels++] = level;
	options->with_lines |= level == BY_LINE;
	if (key)
		options->group_keys[options->group_key_count++] = key;
	return 0;
}

static uint32_t line_key_of(struct builder *builder, struct frame frame)
{
	AUTO(buffer_release) struct buffer name = {0};

	if (frame.line == NO_LINE)
		buffer_puts(&name, "[no line]");
	else
		buffer_printf(&name, "%s:%u", *frame.file ? frame.file : "[unknown]", frame.line);
	builder->rows.failed |= name.failed;
	return frame_table_add(&builder->keys, &(struct frame){.name = buffer_text(&name)});
}

/* The key of the row that a frame belongs in, or 0. */
static uint32_t key_of(struct builder *builder, int level, struct frame frame)
{
	struct frame key = {.name = *frame.name ? frame.name : "[none]"};

	if (level == BY_LINE)
		return frame.line ? line_key_of(builder, frame) : 0;
	if (level < 0 && !frame_is_function(frame.kind))
		return 0;
	if (level == BY_FUNCTION)
		key = (struct frame){.name = frame.name, .image = frame.image};
	if (level == BY_IMAGE)
		key.name = *frame.image                 ? frame.image
		           : frame.kind == FRAME_KERNEL ? "[kernel]"
		                                        : "[unknown]";
	return frame_table_add(&builder->keys, &key);
}

/* Moves each node from its row of the level above to its row of this one. */
static int tally_level(struct builder *builder, size_t index)
{
	const struct outline *outline = &builder->report->answer.outline;
	AUTO_FREE uint32_t *keys = calloc(frame_table_count(outline->frames), sizeof(*keys));
	int level = builder->levels[index];
	uint32_t group = 0;

	if (!keys)
		return -ENOMEM;
	for (size_t at = 1; at < outline->nodes.count; at++) {
		const struct outline_node *node = &outline->nodes.items[at];
		uint32_t frame, *row = &builder->row_of[at];

		if ((int)node->depth == level + 1)
			group = node->frame;
		frame = level < 0 ? node->frame : group;
		if (node->depth < builder->options.group_key_count || (index && !*row))
			continue;
		if (!keys[frame])
			keys[frame] =
				key_of(builder, level, frame_table_get(outline->frames, frame));
		*row = keys[frame] ? tree_child(&builder->rows, *row, keys[frame]) : 0;
	}
	while (builder->sums.count < tree_count(&builder->rows))
		if (ARRAY_PUSH(builder->sums, (struct sums){0}) < 0)
			return -ENOMEM;
	if (builder->rows.failed || frame_table_failed(&builder->keys))
		return -ENOMEM;
	return tally(outline, builder->row_of, builder->sums.items, builder->sums.count);
}

static int by_parent_and_weight(const void *a, const void *b, void *context)
{
	const struct builder *builder = context;
	uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
	struct tree_node x = tree_get(&builder->rows, first), y = tree_get(&builder->rows, second);
	const struct sums *p = &builder->sums.items[first], *q = &builder->sums.items[second];
	int order = COMPARE(x.parent, y.parent) ?: COMPARE(q->self[SIDE_NEW], p->self[SIDE_NEW]);
	struct frame f, g;

	order = order ?: COMPARE(q->total[SIDE_NEW], p->total[SIDE_NEW]);
	if (order)
		return order;
	f = frame_table_get(&builder->keys, x.frame);
	g = frame_table_get(&builder->keys, y.frame);
	return strcmp(f.name, g.name) ?: strcmp(f.image, g.image);
}

struct listing {
	const uint32_t *sorted; /* rows, by parent and weight */
	const uint32_t *first;  /* where in it each row's children start, or 0 */
	size_t top;
};

/* Recurses once for each level. */
static int list_rows(struct builder *builder, const struct listing *listing, uint32_t parent,
                     uint32_t level)
{
	struct report *report = builder->report;
	size_t start = listing->first[parent];

	for (size_t at = start; at && at < tree_count(&builder->rows); at++) {
		uint32_t id = listing->sorted[at];
		struct tree_node node = tree_get(&builder->rows, id);
		struct frame key = frame_table_get(&builder->keys, node.frame);
		struct report_row row = {.level = level,
		                         .self = builder->sums.items[id].self[SIDE_NEW],
		                         .total = builder->sums.items[id].total[SIDE_NEW]};

		if (node.parent != parent)
			break;
		if (listing->top && at - start >= listing->top) {
			report->rows_left_out += level == 0;
			continue;
		}
		row.name = answer_keep(&report->answer, key.name);
		row.image = answer_keep(&report->answer, key.image);
		if (ARRAY_PUSH(report->rows, row) < 0 ||
		    list_rows(builder, listing, id, level + 1) < 0)
			return -ENOMEM;
	}
	return report->answer.strings.failed ? -ENOMEM : 0;
}

static int sort_rows(struct builder *builder, size_t top)
{
	size_t count = tree_count(&builder->rows);
	AUTO_FREE uint32_t *sorted = calloc(count, sizeof(*sorted));
	AUTO_FREE uint32_t *first = calloc(count, sizeof(*first));

	if (!sorted || !first)
		return -ENOMEM;
	for (uint32_t id = 0; id < count; id++)
		sorted[id] = id;
	qsort_r(sorted + 1, count - 1, sizeof(*sorted), by_parent_and_weight, builder);
	for (uint32_t at = count - 1; at > 0; at--)
		first[tree_get(&builder->rows, sorted[at]).parent] = at;
	return list_rows(builder, &(struct listing){sorted, first, top}, 0, 0);
}

static void builder_release(struct builder *builder)
{
	frame_table_release(&builder->keys);
	tree_release(&builder->rows);
	ARRAY_FREE(builder->sums);
	free(builder->row_of);
}

int query_report(struct store *store, const struct query *query, const char *by, size_t top,
                 struct report *ret, struct error *err)
{
	AUTO(builder_release) struct builder builder = {.report = ret};
	AUTO_FREE char *words = strdup(by ?: "function");

	if (!words)
		return error_nomem(err);
	for (char *rest = words; rest;)
		if (add_level(&builder, strsep(&rest, ","), err) < 0)
			return err->code;
	if (query_merge(store, query, &builder.options, &ret->answer, err) < 0)
		return err->code;
	builder.row_of = calloc(ret->answer.outline.nodes.count, sizeof(*builder.row_of));
	if (!builder.row_of)
		return error_nomem(err);
	for (size_t level = 0; level < ret->levels; level++)
		if (tally_level(&builder, level) < 0)
			return error_nomem(err);
	return sort_rows(&builder, top) < 0 ? error_nomem(err) : 0;
}

static void close_rows(struct buffer *out, size_t *open, size_t level)
{
	for (; *open > level; --*open) {
		json_close(out, ']');
		json_close(out, '}');
	}
}

void report_put_json(const struct report *report, struct buffer *out)
{
	unsigned scale = report->answer.outline.scale;
	size_t open = 0;

	json_open(out, NULL, '{');
	answer_put_json(&report->answer, out);
	json_real(out, "incomplete_share", answer_incomplete_share(&report->answer));
	json_open(out, "rows", '[');
	ARRAY_FOREACH(row, report->rows) {
		close_rows(out, &open, row->level);
		json_open(out, NULL, '{');
		json_string(out, "name", row->name);
		json_string(out, "image", row->image);
		json_decimal(out, "self", row->self, scale);
		json_decimal(out, "total", row->total, scale);
		if (row->level + 1 < report->levels) {
			json_open(out, "rows", '[');
			open++;
		} else {
			json_close(out, '}');
		}
	}
	close_rows(out, &open, 0);
	json_close(out, ']');
	json_close(out, '}');
}

void report_release(struct report *report)
{
	answer_release(&report->answer);
	ARRAY_FREE(report->rows);
}
