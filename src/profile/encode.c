/* Numbers of one kind are written side by side, in columns, which is what zstd packs best. */
#include "profile/codec.h"

#include "profile/envelope.h"

struct encoder {
	const struct batch *batch;
	const uint64_t *frame_refs;
	uint32_t *frame_ids, *node_ids; /* as written, by the batch's own id */
	struct buffer section;
};

struct ordered {
	uint64_t key;
	uint32_t id;
};

static int by_key(const void *a, const void *b)
{
	const struct ordered *x = a, *y = b;

	return COMPARE(x->key, y->key) ?: COMPARE(x->id, y->id);
}

static void *allocate(struct encoder *e, size_t count, size_t size)
{
	void *items = calloc(count + 1, size);

	e->section.failed |= !items;
	return items;
}

static void put(struct encoder *e, uint64_t number)
{
	buffer_put_varint(&e->section, number);
}

static void put_signed(struct encoder *e, int64_t number)
{
	buffer_put_zigzag(&e->section, number);
}

/* Wraps around, as does the reader's sum, so any two numbers have a difference. */
static void put_difference(struct encoder *e, uint64_t number, uint64_t base)
{
	put_signed(e, (int64_t)(number - base));
}

static void put_interned(struct encoder *e, const struct interner *strings)
{
	put(e, strings->runs.count);
	ARRAY_FOREACH(run, strings->runs)
		put(e, run->size);
	ARRAY_FOREACH(run, strings->runs)
		buffer_append(&e->section, run->bytes, run->size);
}

static void write_strings(struct encoder *e)
{
	put_interned(e, &e->batch->strings);
}

static void write_header(struct encoder *e)
{
	const struct batch *batch = e->batch;

	buffer_append(&e->section, batch->run, RUN_ID_SIZE);
	put(e, batch->sequence);
	put_signed(e, batch->start);
	put_difference(e, batch->end, batch->start);
	put(e, batch->origin);
	put(e, batch->host);
	put(e, batch->default_type);
}

static void write_frames(struct encoder *e)
{
	const struct frame_table *table = &e->batch->frames;

	if (e->frame_refs)
		return;
	put_interned(e, &table->strings);
	put(e, frame_table_count(table) - 1);
	for (uint32_t id = 1; id < frame_table_count(table); id++) {
		struct frame frame = frame_table_get(table, id);
		const char *texts[] = {frame.name, frame.image, frame.file};

		e->frame_ids[id] = id;
		for (size_t i = 0; i < COUNT_OF(texts); i++)
			put(e, interner_find(&table->strings, texts[i], strlen(texts[i])));
		put(e, frame.line);
		put(e, frame.kind);
	}
}

static void write_frame_refs(struct encoder *e)
{
	size_t count = batch_frame_count(e->batch) - 1;
	AUTO_FREE struct ordered *refs = e->frame_refs ? allocate(e, count, sizeof(*refs)) : NULL;

	if (!refs)
		return;
	for (uint32_t i = 0; i < count; i++)
		refs[i] = (struct ordered){e->frame_refs[i + 1], i + 1};
	qsort(refs, count, sizeof(*refs), by_key);
	put(e, count);
	for (uint32_t i = 0; i < count; i++) {
		e->frame_ids[refs[i].id] = i + 1;
		put(e, refs[i].key - (i ? refs[i - 1].key : 0));
	}
}

/* Numbers the nodes in pre-order, siblings by frame, so that like subtrees give like bytes. */
static void number_nodes(struct encoder *e)
{
	const struct tree *tree = &e->batch->tree;
	size_t count = tree->nodes.count;
	AUTO_FREE struct ordered *siblings = allocate(e, count, sizeof(*siblings));
	AUTO_FREE uint32_t *below = allocate(e, count, sizeof(*below));
	uint32_t next = 0;

	if (!siblings || !below)
		return;
	for (uint32_t id = count; id > 0; id--) {
		struct tree_node node = tree_get(tree, id);

		below[node.parent] += below[id] + 1;
		siblings[id - 1] = (struct ordered){
			(uint64_t)node.parent << 32 | e->frame_ids[node.frame], id};
	}
	qsort(siblings, count, sizeof(*siblings), by_key);
	for (size_t i = 0; i < count; i++) {
		uint32_t parent = siblings[i].key >> 32;

		if (i == 0 || parent != siblings[i - 1].key >> 32)
			next = e->node_ids[parent] + 1;
		e->node_ids[siblings[i].id] = next;
		next += below[siblings[i].id] + 1;
	}
}

static void write_tree(struct encoder *e)
{
	const struct tree *tree = &e->batch->tree;
	size_t count = tree->nodes.count;
	AUTO_FREE uint32_t *frames = allocate(e, count, sizeof(*frames));
	AUTO_FREE uint32_t *depths = allocate(e, count, sizeof(*depths));

	number_nodes(e);
	if (e->section.failed)
		return;
	for (uint32_t id = 1; id <= count; id++) {
		struct tree_node node = tree_get(tree, id);

		frames[e->node_ids[id]] = e->frame_ids[node.frame];
		depths[e->node_ids[id]] = depths[e->node_ids[node.parent]] + 1;
	}
	put(e, count);
	for (size_t at = 1; at <= count; at++)
		put(e, depths[at - 1] + 1 - depths[at]);
	for (size_t at = 1; at <= count; at++)
		put(e, frames[at]);
}

static void write_threads(struct encoder *e)
{
	uint32_t previous_pid = 0;

	put(e, e->batch->threads.runs.count);
	for (uint32_t id = 1; id < interner_count(&e->batch->threads); id++) {
		struct thread thread = batch_get_thread(e->batch, id);

		put_difference(e, thread.pid, previous_pid);
		put_difference(e, thread.tid, thread.pid);
		put(e, thread.name);
		previous_pid = thread.pid;
	}
}

static void write_lines(struct encoder *e)
{
	put(e, e->batch->lines.runs.count);
	for (uint32_t id = 1; id < interner_count(&e->batch->lines); id++) {
		size_t count;
		const struct source_line *lines = batch_get_lines(e->batch, id, &count);

		put(e, count);
		for (size_t i = 0; i < count; i++) {
			put(e, lines[i].depth);
			put(e, lines[i].file);
			put(e, lines[i].line);
		}
	}
}

static void write_samples(struct encoder *e, const struct series *series)
{
	size_t count = series->samples.count;
	AUTO_FREE struct sample *samples = allocate(e, count, sizeof(*samples));

	if (!samples)
		return;
	for (size_t i = 0; i < count; i++) {
		samples[i] = series->samples.items[i];
		samples[i].stack = e->node_ids[samples[i].stack];
	}
	qsort(samples, count, sizeof(*samples), sample_compare);
	put(e, count);
	for (size_t i = 0; i < count; i++)
		put(e, samples[i].stack - (i ? samples[i - 1].stack : 0));
	for (size_t i = 0; i < count; i++) {
		bool same_stack = i && samples[i].stack == samples[i - 1].stack;

		put(e, samples[i].slot - (same_stack ? samples[i - 1].slot : 0));
	}
	for (size_t i = 0; i < count; i++)
		put(e, samples[i].thread);
	for (size_t i = 0; i < count; i++)
		put(e, samples[i].lines);
	for (size_t i = 0; i < count; i++)
		put(e, samples[i].count);
	for (size_t i = 0; i < count; i++)
		put_difference(e, samples[i].value, samples[i].count * series->key.period);
}

static void write_series(struct encoder *e)
{
	put(e, e->batch->series.count);
	ARRAY_FOREACH(series, e->batch->series) {
		put(e, series->key.type);
		put(e, series->key.unit);
		put(e, series->key.labels);
		put(e, series->key.scale);
		put(e, series->key.flags);
		put_signed(e, series->key.period);
		write_samples(e, series);
	}
}

static int by_start(const void *a, const void *b)
{
	const struct span *x = a, *y = b;

	return COMPARE(x->start, y->start) ?: COMPARE(x->id, y->id);
}

static void write_kept_spans(struct encoder *e, const struct span_group *group)
{
	size_t count = group->kept.count;
	/* The first is a blank for the first differences to be taken from. */
	AUTO_FREE struct span *spans = allocate(e, count, sizeof(*spans));

	put(e, count);
	if (!spans || !count)
		return;
	spans[0].start = e->batch->start;
	memcpy(spans + 1, group->kept.items, count * sizeof(*spans));
	qsort(spans + 1, count, sizeof(*spans), by_start);
	for (const struct span *span = spans + 1; span <= spans + count; span++) {
		put_difference(e, span->start, span[-1].start);
		put_signed(e, span->duration);
		put_difference(e, span->self, span->duration);
		put_signed(e, span->wait);
		put_signed(e, span->bytes);
		put_difference(e, span->id, span[-1].id);
		put_difference(e, span->parent, span[-1].parent);
		put_difference(e, span->cause, span[-1].cause);
		put(e, e->node_ids[span->stack]);
		put(e, span->track);
	}
}

static void write_spans(struct encoder *e)
{
	put(e, e->batch->span_groups.count);
	ARRAY_FOREACH(group, e->batch->span_groups) {
		const int64_t sums[] = {group->total, group->self, group->wait,
		                        group->bytes, group->min,  group->max};

		put(e, group->key.domain);
		put(e, group->key.name);
		put(e, group->key.labels);
		put(e, group->key.thread);
		put(e, group->key.estimated);
		put(e, group->calls);
		for (size_t i = 0; i < COUNT_OF(sums); i++)
			put_signed(e, sums[i]);
		put(e, group->dropped.count);
		ARRAY_FOREACH(bucket, group->dropped) {
			put(e, bucket->bucket);
			put(e, bucket->count);
		}
		write_kept_spans(e, group);
	}
}

static void write_counters(struct encoder *e)
{
	put(e, e->batch->counters.count);
	ARRAY_FOREACH(counter, e->batch->counters) {
		struct counter_point previous = {.time = e->batch->start};

		put(e, counter->key.name);
		put(e, counter->key.unit);
		put(e, counter->key.labels);
		put(e, counter->key.scale);
		put(e, counter->points.count);
		ARRAY_FOREACH(point, counter->points) {
			put_difference(e, point->time, previous.time);
			put_difference(e, point->value, previous.value);
			previous = *point;
		}
	}
}

static void write_builds(struct encoder *e)
{
	put(e, e->batch->builds.count);
	ARRAY_FOREACH(build, e->batch->builds) {
		put(e, build->image);
		put(e, build->id);
	}
}

static void write_notes(struct encoder *e)
{
	put(e, e->batch->notes.count);
	ARRAY_FOREACH(note, e->batch->notes) {
		put(e, note->key.topic);
		put(e, note->key.labels);
		put(e, note->key.code);
		put(e, note->key.message);
		put(e, note->key.is_loss);
		put(e, note->count);
	}
}

static void write_spreads(struct encoder *e)
{
	if (!e->batch->counters.count || !e->batch->counters.items[0].spreads.count)
		return;
	ARRAY_FOREACH(counter, e->batch->counters) {
		for (size_t i = 0; i < counter->points.count; i++) {
			struct counter_spread spread = counter_spread_of(counter, i);

			put(e, spread.count);
			put_difference(e, spread.min, counter->points.items[i].value);
			put_difference(e, spread.max, counter->points.items[i].value);
		}
	}
}

static const struct {
	enum batch_section tag;
	void (*write)(struct encoder *e);
} sections[] = {
	{SECTION_STRINGS, write_strings}, {SECTION_HEADER, write_header},
	{SECTION_FRAMES, write_frames},   {SECTION_FRAME_REFS, write_frame_refs},
	{SECTION_TREE, write_tree},       {SECTION_THREADS, write_threads},
	{SECTION_LINES, write_lines},     {SECTION_SERIES, write_series},
	{SECTION_SPANS, write_spans},     {SECTION_COUNTERS, write_counters},
	{SECTION_BUILDS, write_builds},   {SECTION_NOTES, write_notes},
	{SECTION_SPREADS, write_spreads},
};

int batch_encode(const struct batch *batch, const uint64_t *frame_refs, struct buffer *out,
                 struct error *err)
{
	AUTO_FREE uint32_t *frame_ids = calloc(batch_frame_count(batch), sizeof(*frame_ids));
	AUTO_FREE uint32_t *node_ids = calloc(tree_count(&batch->tree), sizeof(*node_ids));
	struct encoder e = {batch, frame_refs, frame_ids, node_ids, {0}};
	AUTO(buffer_release) struct buffer body = {0};

	if (batch->frame_refs.count && !frame_refs)
		return error_set(err, -ENOTSUP, "a batch without its frames cannot be encoded");
	if (!frame_ids || !node_ids || batch_failed(batch))
		return error_nomem(err);
	for (size_t i = 0; i < COUNT_OF(sections) && !body.failed; i++) {
		buffer_truncate(&e.section, 0);
		sections[i].write(&e);
		body.failed = e.section.failed;
		if (e.section.size <= 1)
			continue; /* nothing, or a count of zero */
		buffer_put_varint(&body, sections[i].tag);
		buffer_put_varint(&body, e.section.size);
		buffer_append(&body, e.section.data, e.section.size);
	}
	buffer_release(&e.section);
	return envelope_seal(BATCH_MAGIC, &body, out, err);
}
