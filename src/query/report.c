#include "query/report.h"

#include "base/decimal.h"
#include "base/json.h"
#include "base/text.h"
#include "query/report_rows.h"

static int add_level(struct report_builder *builder, const char *word, struct error *err)
{
	struct merge_options *options = &builder->options;
	int level = (int)options->group_key_count;
	const char *key = NULL;

	if (text_equal(word, "process"))
		key = "comm";
	else if (text_equal(word, "thread") || text_equal(word, "task"))
		key = word;
	else if (text_starts_with(word, "label:") && word[strlen("label:")])
		key = word + strlen("label:");
	else if (text_equal(word, "function"))
		level = BY_FUNCTION;
	else if (text_equal(word, "image"))
		level = BY_IMAGE;
	else if (text_equal(word, "line"))
		level = BY_LINE;
	else
		return error_set(err, -EINVAL,
		                 "cannot group by '%.100s': write function, image, line, process, "
		                 "thread, task or "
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

static int by_parent_and_weight(const void *a, const void *b, void *context)
{
	const struct report_builder *builder = context;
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
static int list_rows(struct report_builder *builder, const struct listing *listing, uint32_t parent,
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

static int sort_rows(struct report_builder *builder, size_t top)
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

static void builder_release(struct report_builder *builder)
{
	frame_table_release(&builder->keys);
	tree_release(&builder->rows);
	ARRAY_FREE(builder->sums);
}

static int make_report(struct store *store, const struct query *query, const char *by, size_t top,
                       bool heavy_only, struct report *ret, struct error *err)
{
	AUTO(builder_release)
	struct report_builder builder = {.report = ret, .heavy_only = heavy_only};
	AUTO_FREE char *words = strdup(by ?: "function");

	if (!words)
		return error_nomem(err);
	for (char *rest = words; rest;)
		if (add_level(&builder, strsep(&rest, ","), err) < 0)
			return err->code;
	if (report_sum_rows(&builder, store, query, err) < 0)
		return err->code;
	return sort_rows(&builder, top) < 0 ? error_nomem(err) : 0;
}

/* The first rows are mostly among the heavy functions, which are much quicker to sum. */
int query_report(struct store *store, const struct query *query, const char *by, size_t top,
                 struct report *ret, struct error *err)
{
	if (make_report(store, query, by, top, top && text_equal(by ?: "function", "function"), ret,
	                err) < 0)
		return err->code;
	if (!ret->answer.lacks_light ||
	    (ret->rows.count == top &&
	     decimal_to_double(ARRAY_LAST(ret->rows).self, ret->answer.outline.scale) >=
	             HEAVY_SHARE * ret->answer.weighed))
		return 0;
	report_release(ret);
	*ret = (struct report){0};
	return make_report(store, query, by, top, false, ret, err);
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
