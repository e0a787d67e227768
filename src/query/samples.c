/* One block's way into the graph. */
#include "base/decimal.h"
#include "base/text.h"
#include "query/scan.h"

/* What is known of a node of the batch. */
struct node_state {
	uint32_t frame;        /* of the graph */
	uint32_t marks;        /* of every frame from the root to it */
	uint32_t merged, root; /* its node in the graph, or 0; and the group that this is under */
};

/* Whose labels are asked for. */
struct subject {
	const struct batch *batch;
	uint32_t labels;
	const struct thread *thread; /* NULL while only the series is known */
	char pid[12];
};

static const char *subject_label(const char *key, const void *context)
{
	const struct subject *subject = context;
	const char *value = labels_get(batch_get_labels(subject->batch, subject->labels), key);

	if (*value)
		return value;
	if (text_equal(key, "host"))
		return batch_text(subject->batch, subject->batch->host);
	if (!is_thread_label(key))
		return "";
	if (!subject->thread)
		return NULL;
	return text_equal(key, "pid") ? subject->pid
	                              : batch_text(subject->batch, subject->thread->name);
}

/* A note concerns every series that has its labels, whatever others those have. */
static const char *note_label(const char *key, const void *context)
{
	const char *value = subject_label(key, context);

	return value && *value ? value : NULL;
}

static bool topic_covers(const char *topic, const char *type)
{
	if (text_equal(type, ALL_SPANS))
		return !text_equal(topic, "cpu");
	return !*topic || (text_starts_with(type, topic) && strchr("-", type[strlen(topic)]));
}

static int read_notes(const struct reader *reader, struct error *err)
{
	const struct batch *batch = reader->batch;
	struct answer *answer = reader->scan->answer;

	ARRAY_FOREACH(note, batch->notes) {
		struct subject subject = {.batch = batch, .labels = note->key.labels};
		uint64_t lost = note->key.is_loss ? note->count : 0;
		int holds = matchers_hold(&reader->scan->where, note_label, &subject, err);

		if (holds < 0)
			return holds;
		if (!holds || note_is_advice(batch, note) ||
		    !topic_covers(batch_text(batch, note->key.topic), answer->type))
			continue;
		answer->sides[reader->scan->side].lost += lost;
		answer_warn(answer, lost, "%s",
		            batch_text(batch, note->key.message ?: note->key.code));
	}
	return 0;
}

static int resolve_nodes(struct reader *reader, struct error *err)
{
	const struct batch *batch = reader->batch;
	size_t count = tree_count(&batch->tree);
	AUTO_FREE struct function *functions =
		calloc(batch->frame_refs.count + 1, sizeof(*functions));

	reader->nodes = calloc(count, sizeof(*reader->nodes));
	reader->path = calloc(count, sizeof(*reader->path));
	if (!functions || !reader->nodes || !reader->path)
		return error_nomem(err);
	for (size_t id = 1; id < batch->frame_refs.count; id++)
		if (functions_find(&reader->scan->functions, batch->frame_refs.items[id],
		                   &functions[id], err) < 0)
			return err->code;
	for (uint32_t id = 1; id < count; id++) {
		struct tree_node node = tree_get(&batch->tree, id);

		reader->nodes[id].frame = functions[node.frame].frame;
		reader->nodes[id].marks =
			functions[node.frame].marks | reader->nodes[node.parent].marks;
	}
	return 0;
}

uint32_t reader_frame(const struct reader *reader, uint32_t node)
{
	return reader->nodes[node].frame;
}

/* Climbs to the part of the stack that is already in the graph, and adds the rest. */
uint32_t reader_merge_stack(struct reader *reader, uint32_t stack, struct tree *tree, uint32_t root)
{
	struct node_state *nodes = reader->nodes;
	size_t depth = 0;
	uint32_t merged;

	for (; stack && !(nodes[stack].merged && nodes[stack].root == root);
	     stack = tree_get(&reader->batch->tree, stack).parent)
		reader->path[depth++] = stack;
	merged = stack ? nodes[stack].merged : root;
	while (depth) {
		struct node_state *node = &nodes[reader->path[--depth]];

		merged = tree_child(tree, merged, node->frame);
		node->merged = merged;
		node->root = root;
	}
	return merged;
}

static uint32_t group_root(const struct scan *scan, const struct subject *subject)
{
	struct graph *graph = &scan->answer->graph;
	uint32_t root = 0;

	for (size_t i = 0; i < scan->options->group_key_count; i++) {
		struct frame frame = {.name = subject_label(scan->options->group_keys[i], subject),
		                      .kind = FRAME_PROCESS};

		root = tree_child(&graph->tree, root, frame_table_add(&graph->frames, &frame));
	}
	return root;
}

static bool depends_on_thread(const struct scan *scan)
{
	ARRAY_FOREACH(matcher, scan->where.all)
		if (is_thread_label(matcher->key))
			return true;
	for (size_t i = 0; i < scan->options->group_key_count; i++)
		if (is_thread_label(scan->options->group_keys[i]))
			return true;
	return false;
}

static int thread_matches(const struct reader *reader, struct subject *subject, uint32_t id,
                          struct thread *thread, struct error *err)
{
	*thread = batch_get_thread(reader->batch, id);
	subject->thread = thread;
	(void)snprintf(subject->pid, sizeof(subject->pid), "%.0u", thread->pid);
	return matchers_hold(&reader->scan->where, subject_label, subject, err);
}

int reader_where_holds(const struct reader *reader, uint32_t labels, uint32_t thread,
                       struct error *err)
{
	struct subject subject = {.batch = reader->batch, .labels = labels};
	struct thread found;

	return thread_matches(reader, &subject, thread, &found, err);
}

bool reader_covers(const struct reader *reader, struct time_range time)
{
	return time_overlap(time, reader->scan->range.time) &&
	       !(reader->hidden && coverage_within(reader->hidden, time));
}

bool reader_accepts_stack(const struct reader *reader, uint32_t stack)
{
	return functions_accept(&reader->scan->functions, reader->nodes[stack].marks);
}

static struct time_range time_of(const struct block *block, const struct series *series,
                                 const struct sample *sample)
{
	struct time_range time = block->time;
	int64_t slot = MIN(time.from / SLOT_NS + sample->slot, (time.to - 1) / SLOT_NS);

	if (series->key.flags & SERIES_TIMED) {
		time.from = MAX(slot * SLOT_NS, time.from);
		time.to = time.from + 1;
	}
	return time;
}

static void count_sample(struct reader *reader, const struct series *series,
                         const struct sample *sample, struct time_range time)
{
	struct scan *scan = reader->scan;
	struct answer *answer = scan->answer;
	struct extent *extent = &answer->sides[scan->side];

	if (!answer->unit) {
		answer->unit = answer_keep(answer, batch_text(reader->batch, series->key.unit));
		answer->period = series->key.period;
	}
	answer->mixed_periods |= series->key.period != answer->period;
	extent->estimated |= !!(series->key.flags & SERIES_ESTIMATED);
	extent->uncounted |= !!(series->key.flags & SERIES_UNCOUNTED);
	extent->samples += sample->count;
	extent->matched = true;
	if (time_overlap(time, scan->range.time) < time.to - time.from &&
	    sample == series->samples.items)
		answer_warn(answer, 0,
		            "the range cuts through data whose samples have no times of "
		            "their own, so all of that data is counted");
	if (scan->options->sink)
		scan->options->sink->add(scan->options->sink, time, 0,
		                         decimal_to_double(sample->value, series->key.scale));
}

static bool unit_fits(struct answer *answer, const char *unit)
{
	if (!answer->unit || text_equal(answer->unit, unit))
		return true;
	answer->partial = true;
	answer_warn(answer, 0,
	            "%s data in '%s' is left out, since it cannot be added to '%s': choose one of "
	            "them by range or where",
	            answer->type, unit, answer->unit);
	return false;
}

static int read_samples(struct reader *reader, const struct series *series, struct error *err)
{
	struct scan *scan = reader->scan;
	struct subject subject = {.batch = reader->batch, .labels = series->key.labels};
	bool by_thread = depends_on_thread(scan);
	uint32_t root = 0, thread_id = UINT32_MAX;
	bool has_root = false;
	struct thread thread;
	int holds = 1;

	ARRAY_FOREACH(sample, series->samples) {
		struct time_range time = time_of(reader->block, series, sample);
		uint32_t node = 0;

		if (!reader_covers(reader, time) || !reader_accepts_stack(reader, sample->stack))
			continue;
		if (by_thread && sample->thread != thread_id) {
			thread_id = sample->thread;
			holds = thread_matches(reader, &subject, thread_id, &thread, err);
			has_root = false;
		}
		if (holds < 0)
			return holds;
		if (!holds)
			continue;
		root = has_root ? root : group_root(scan, &subject);
		has_root = true;
		if (scan->options->with_lines)
			node = reader_merge_lines(reader, sample, root);
		else if (!scan->options->sink)
			node = reader_merge_stack(reader, sample->stack, &scan->answer->graph.tree,
			                          root);
		count_sample(reader, series, sample, time);
		if (graph_add(&scan->answer->graph, node, scan->side, sample->value,
		              series->key.scale, sample->count) < 0)
			return error_nomem(err);
	}
	return 0;
}

int reader_resolve_nodes(struct reader *reader, struct error *err)
{
	return reader->nodes ? 0 : resolve_nodes(reader, err);
}

static int read_series(struct reader *reader, struct error *err)
{
	const struct batch *batch = reader->batch;
	struct answer *answer = reader->scan->answer;

	ARRAY_FOREACH(series, batch->series) {
		struct subject subject = {.batch = batch, .labels = series->key.labels};
		int holds;

		if (!text_equal(batch_text(batch, series->key.type), answer->type))
			continue;
		holds = matchers_hold(&reader->scan->where, subject_label, &subject, err);
		if (holds < 0)
			return holds;
		if (!holds || !unit_fits(answer, batch_text(batch, series->key.unit)))
			continue;
		if (reader_resolve_nodes(reader, err) < 0)
			return err->code;
		if (read_samples(reader, series, err) < 0)
			return err->code;
	}
	return 0;
}

int scan_block(struct scan *scan, const struct block *block, const struct coverage *hidden,
               struct error *err)
{
	AUTO(batch_freep) struct batch *batch = NULL;
	struct reader reader = {.scan = scan, .block = block, .hidden = hidden};
	struct span_sink *spans = scan->options->spans;
	int status = store_read_block(scan->store, block, &batch, err);

	if (status < 0)
		return status;
	reader.batch = batch;
	scan->functions.keeps_files = scan->options->with_lines;
	status = spans ? spans->read(spans, &reader, err) : read_series(&reader, err);
	status = status ?: read_notes(&reader, err);
	free(reader.nodes);
	free(reader.path);
	return status;
}
