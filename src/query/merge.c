/* Chooses the blocks of each side, and has them read one at a time. */
#include "base/text.h"
#include "query/scan.h"

const struct catalog_entry *default_type(const struct catalog *types)
{
	const struct catalog_entry *best = NULL;
	int best_rank = -1;

	ARRAY_FOREACH(type, types->entries) {
		int rank = 2 * type->is_default + text_equal(type->name, "cpu");

		if (rank > best_rank) {
			best = type;
			best_rank = rank;
		}
	}
	return best;
}

static int choose_type(struct scan *scan, const struct range *ranges, size_t count,
                       struct error *err)
{
	AUTO(catalog_release) struct catalog types = {0};
	const char *type = scan->query->type;

	for (size_t side = 0; side < count && !type; side++) {
		struct selection selection = range_selection(&ranges[side]);
		const struct catalog_entry *chosen;

		if (store_list_types(scan->store, &selection, &types, err) < 0)
			return err->code;
		chosen = default_type(&types);
		type = chosen ? chosen->name : NULL;
	}
	scan->answer->type = answer_keep(scan->answer, type ?: "cpu");
	return 0;
}

/* The unit of an answer with no samples to take it from. */
static int choose_unit(struct scan *scan, struct error *err)
{
	AUTO(catalog_release) struct catalog types = {0};
	struct selection selection = range_selection(&scan->range);
	struct answer *answer = scan->answer;

	if (store_list_types(scan->store, &selection, &types, err) < 0)
		return err->code;
	answer->unit = text_equal(answer->type, "gpu-bytes") ? "bytes" : "nanoseconds";
	ARRAY_FOREACH(type, types.entries)
		if (text_equal(type->name, answer->type))
			answer->unit = answer_keep(answer, type->unit);
	return 0;
}

static const char *host_label(const char *key, const void *block)
{
	const char *host = ((const struct block *)block)->host;

	return *host && text_equal(key, "host") ? host : NULL;
}

/* Drops the blocks of other hosts, and imports of other types: their time is not the query's. */
static int drop_unrelated(struct scan *scan, struct block_list *list, struct error *err)
{
	size_t kept = 0;

	ARRAY_FOREACH(block, list->blocks) {
		int holds = matchers_hold(&scan->where, host_label, block, err);

		if (holds < 0)
			return holds;
		if (holds &&
		    (block->has_type || block->has_notes || block->origin != ORIGIN_IMPORT))
			list->blocks.items[kept++] = *block;
	}
	list->blocks.count = kept;
	return 0;
}

static int find_daemon_times(struct scan *scan, const struct block_list *list, const char *host)
{
	if (scan->daemon_host && text_equal(scan->daemon_host, host))
		return 0;
	scan->daemon_host = host;
	coverage_release(&scan->by_daemon);
	ARRAY_FOREACH(block, list->blocks)
		if (block->origin == ORIGIN_DAEMON && text_equal(block->host, host) &&
		    coverage_add(&scan->by_daemon, block->time) < 0)
			return -ENOMEM;
	return 0;
}

static int visit_block(struct scan *scan, const struct block_list *list, const struct block *block,
                       struct error *err)
{
	int64_t length = block->time.to - block->time.from, hidden = 0;
	int status = 0;

	if (block->origin == ORIGIN_RECORD && !scan->range.snapshot[0]) {
		if (find_daemon_times(scan, list, block->host) < 0)
			return error_nomem(err);
		hidden = coverage_within(&scan->by_daemon, block->time);
	}
	if (hidden)
		answer_warn(
			scan->answer, 0,
			"a recording is left out where the daemon covered the same host and time: "
			"ask for it as @last or by its name");
	if (hidden < length && (block->has_type || block->has_notes))
		status = scan_block(scan, block, hidden ? &scan->by_daemon : NULL, err);
	if (status == -EBADMSG || status == -EPROTONOSUPPORT) {
		scan->answer->partial = true;
		answer_warn(scan->answer, 0, "the window at %s was skipped: %s",
		            time_text(block->time.from).text, err->message);
		return 0;
	}
	/* An import with no duration stands at an instant. */
	if (status == 0 && length > 1 && coverage_add(&scan->watched, block->time) < 0)
		return error_nomem(err);
	return status;
}

static int count_whole_jobs(const struct block_list *list, uint64_t *ret)
{
	AUTO(map_release) struct map runs = {0};

	ARRAY_FOREACH(block, list->blocks) {
		if (!block->whole_job)
			return 0;
		if (map_put(&runs, block->run, 1) < 0)
			return -ENOMEM;
	}
	*ret = runs.count;
	return 0;
}

static int merge_side(struct scan *scan, struct error *err)
{
	struct selection selection = range_selection(&scan->range);
	struct extent *extent = &scan->answer->sides[scan->side];
	AUTO(block_list_release) struct block_list list = {0};
	struct time_sink *sink = scan->options->sink;
	struct span_sink *spans = scan->options->spans;
	const char *type = spans ? NULL : scan->answer->type;

	extent->time = scan->range.time;
	scan->daemon_host = NULL;
	coverage_release(&scan->watched);
	if (store_list_blocks(scan->store, &selection, type, &list, err) < 0 ||
	    drop_unrelated(scan, &list, err) < 0)
		return err->code;
	if ((sink && sink->begin(sink, extent->time) < 0) ||
	    (range_is_whole_snapshot(&scan->range) &&
	     count_whole_jobs(&list, &extent->whole_jobs) < 0))
		return error_nomem(err);
	ARRAY_FOREACH(block, list.blocks) {
		if (scan->query->cancelled && *scan->query->cancelled)
			return error_set(err, -ECANCELED, "the server is stopping");
		if (visit_block(scan, &list, block, err) < 0)
			return err->code;
	}
	if (spans && spans->finish(spans, err) < 0)
		return err->code;
	extent->covered = coverage_within(&scan->watched, extent->time);
	if (sink)
		sink->coverage = TAKE(scan->watched, (struct coverage){0});
	return extent->matched ? 0 : scan_explain_nothing(scan, err);
}

static void scan_release(struct scan *scan)
{
	matchers_release(&scan->where);
	functions_release(&scan->functions);
	coverage_release(&scan->watched);
	coverage_release(&scan->by_daemon);
}

static int finish(struct answer *answer, struct error *err)
{
	if (answer->graph.tree.failed || frame_table_failed(&answer->graph.frames) ||
	    answer->strings.failed || graph_outline(&answer->graph, &answer->outline) < 0)
		return error_nomem(err);
	if (answer->graph.overflowed)
		return error_set(
			err, -ERANGE,
			"the values add up to more than 64 bits hold: narrow the selection");
	tree_release(&answer->graph.tree);
	ARRAY_FREE(answer->graph.self);
	return 0;
}

int query_merge(struct store *store, const struct query *query, const struct merge_options *options,
                struct answer *ret, struct error *err)
{
	static const struct merge_options plain = {0};
	AUTO(scan_release)
	struct scan scan = {
		.store = store, .query = query, .options = options ?: &plain, .answer = ret};
	const char *texts[SIDE_COUNT] = {[SIDE_NEW] = query->range, [SIDE_BASE] = query->base};
	size_t sides = query->base ? 2 : 1;
	struct range ranges[SIDE_COUNT];

	if (matchers_parse(query->where ?: "", &scan.where, err) < 0 ||
	    functions_prepare(&scan.functions, store, query, &ret->graph.frames, err) < 0)
		return err->code;
	for (size_t side = 0; side < sides; side++)
		if (range_resolve(store, texts[side], query->time, &ranges[side], err) < 0)
			return err->code;
	if (choose_type(&scan, ranges, sides, err) < 0)
		return err->code;
	for (size_t side = 0; side < sides; side++) {
		scan.side = side;
		scan.range = ranges[side];
		if (merge_side(&scan, err) < 0)
			return err->code;
	}
	if (!ret->unit && choose_unit(&scan, err) < 0)
		return err->code;
	return finish(ret, err);
}
