#include "tests/bench/history_model.h"

#include <math.h>

#define MAX_EXPONENT 0.98
#define MAX_LINES 64

void must(int result, const struct error *err)
{
	if (result >= 0)
		return;
	(void)fprintf(stderr, "history_bench: %s\n", err->message);
	exit(1);
}

void must_have_memory(bool had_it)
{
	if (!had_it)
		abort();
}

void *must_allocate(size_t count, size_t size)
{
	void *items = calloc(count + 1, size);

	must_have_memory(items);
	return items;
}

uint32_t copy_string(struct batch *to, const struct batch *from, uint32_t string)
{
	return batch_labels(to, batch_get_labels(from, string));
}

uint32_t copy_lines(struct batch *to, const struct batch *from, uint32_t lines)
{
	struct source_line copy[MAX_LINES];
	size_t count;
	const struct source_line *original = batch_get_lines(from, lines, &count);

	count = MIN(count, MAX_LINES);
	for (size_t i = 0; i < count; i++) {
		copy[i] = original[i];
		copy[i].file = copy_string(to, from, original[i].file);
	}
	return count ? batch_lines(to, copy, count) : 0;
}

void copy_builds_and_notes(struct batch *to, const struct batch *from)
{
	ARRAY_FOREACH(build, from->builds)
		batch_add_build(to, batch_text(from, build->image), batch_text(from, build->id));
	ARRAY_FOREACH(note, from->notes) {
		struct note_key key = {0};

		if (!note_is_advice(from, note))
			continue;
		key.topic = copy_string(to, from, note->key.topic);
		key.labels = copy_string(to, from, note->key.labels);
		key.code = copy_string(to, from, note->key.code);
		key.message = copy_string(to, from, note->key.message);
		batch_add_note(to, &key, 1);
	}
}

/* Yields the node of `tables` for each node of the batch. */
static uint32_t *copy_tree(struct batch *tables, const struct batch *batch, struct store *store)
{
	AUTO_FREE uint32_t *frames = must_allocate(batch->frame_refs.count, sizeof(*frames));
	uint32_t *nodes = must_allocate(tree_count(&batch->tree), sizeof(*nodes));
	struct error err;

	for (size_t id = 1; id < batch->frame_refs.count; id++) {
		struct frame frame;

		must(store_read_frame(store, batch->frame_refs.items[id], &frame, &err), &err);
		frames[id] = frame_table_add(&tables->frames, &frame);
	}
	for (uint32_t id = 1; id < tree_count(&batch->tree); id++) {
		struct tree_node node = tree_get(&batch->tree, id);

		nodes[id] = tree_child(&tables->tree, nodes[node.parent], frames[node.frame]);
	}
	return nodes;
}

static void add_series(struct recording *recording, const struct batch *batch,
                       const struct series *series, const uint32_t *nodes)
{
	ARRAY_FOREACH(sample, series->samples) {
		struct thread thread = batch_get_thread(batch, sample->thread);
		struct observation seen = {.stack = nodes[sample->stack]};

		seen.thread = batch_thread(recording->tables, thread.pid, thread.tid,
		                           batch_text(batch, thread.name));
		seen.lines = copy_lines(recording->tables, batch, sample->lines);
		recording->has_many_processes |=
			thread.pid != batch_get_thread(recording->tables, 1).pid;
		for (uint64_t i = 0; i < sample->count; i++)
			must_have_memory(ARRAY_PUSH(recording->samples, seen) == 0);
	}
}

static void shuffle(struct recording *recording)
{
	struct observation *samples = recording->samples.items;
	struct random random = {0};

	for (size_t left = recording->samples.count; left > 1; left--) {
		uint32_t other = random_below(&random, left);
		struct observation last = samples[left - 1];

		samples[left - 1] = samples[other];
		samples[other] = last;
	}
}

void recording_load(struct recording *ret, const char *database)
{
	const struct selection all = {.time = {0, INT64_MAX}, .snapshot = "last"};
	AUTO(store_closep) struct store *store = NULL;
	AUTO(block_list_release) struct block_list list = {0};
	size_t busiest = 0;
	struct error err;

	*ret = (struct recording){.tables = batch_new()};
	must_have_memory(ret->tables);
	/* For writing, so that one kept from an older build is upgraded. */
	must(store_open(database, STORE_WRITE, &store, &err), &err);
	must(store_list_blocks(store, &all, "cpu", &list, &err), &err);
	ARRAY_FOREACH(block, list.blocks) {
		AUTO(batch_freep) struct batch *batch = NULL;
		AUTO_FREE uint32_t *nodes = NULL;

		must(store_read_block(store, block, &batch, &err), &err);
		nodes = copy_tree(ret->tables, batch, store);
		copy_builds_and_notes(ret->tables, batch);
		ARRAY_FOREACH(series, batch->series) {
			if (strcmp(batch_text(batch, series->key.type), "cpu") != 0)
				continue;
			add_series(ret, batch, series, nodes);
			if (series->samples.count > busiest) {
				busiest = series->samples.count;
				ret->labels = copy_string(ret->tables, batch, series->key.labels);
			}
		}
	}
	must_have_memory(!batch_failed(ret->tables));
	if (ret->samples.count < 1000)
		must(error_set(&err, -ENODATA, "%s has under 1,000 samples: record for longer",
		               database),
		     &err);
	shuffle(ret);
}

void recording_release(struct recording *recording)
{
	batch_free(recording->tables);
	free(recording->samples.items);
}

static int by_fork_frame(const void *a, const void *b)
{
	const struct twig *x = a, *y = b;

	return COMPARE(x->fork_frame, y->fork_frame) ?: COMPARE(x->sample.stack, y->sample.stack);
}

static void add_twig(struct model *model, struct observation sample, const uint32_t *through)
{
	const struct tree *tree = &model->recording->tables->tree;
	struct twig twig = {.sample = sample, .fork = sample.stack};

	while (twig.fork && (!twig.length || through[twig.fork] == 1)) {
		twig.fork = tree_get(tree, twig.fork).parent;
		twig.length++;
	}
	twig.fork_frame = tree_get(tree, twig.fork).frame;
	must_have_memory(ARRAY_PUSH(model->twigs, twig) == 0);
}

static void group_twigs(struct model *model)
{
	struct twig *twigs = model->twigs.items;

	ARRAY_SORT(model->twigs, by_fork_frame);
	for (uint32_t first = 0, end = 0; first < model->twigs.count; first = end) {
		while (end < model->twigs.count && twigs[end].fork_frame == twigs[first].fork_frame)
			end++;
		for (uint32_t i = first; i < end; i++) {
			twigs[i].first_alike = first;
			twigs[i].alike = end - first;
		}
	}
}

/*
 * The next sample is a new stack as often as a sample so far was alone in its stack (Good and
 * Turing), so the exponent at the recording's end is the share of stacks that were sampled once.
 */
void model_fit(struct model *ret, const struct recording *recording, uint32_t samples)
{
	const struct tree *tree = &recording->tables->tree;
	const struct observation *seen = recording->samples.items;
	AUTO_FREE uint32_t *through = must_allocate(tree_count(tree), sizeof(*through));

	*ret = (struct model){.recording = recording, .samples = samples};
	ret->by_stack = must_allocate(tree_count(tree), sizeof(*ret->by_stack));
	ret->by_frame = must_allocate(frame_table_count(&recording->tables->frames),
	                              sizeof(*ret->by_frame));
	for (uint32_t i = 0; i < samples; i++)
		ret->stacks += !ret->by_stack[seen[i].stack]++;
	for (uint32_t id = tree->nodes.count; id > 0; id--) {
		struct tree_node node = tree_get(tree, id);

		through[id] += ret->by_stack[id];
		through[node.parent] += through[id];
		ret->by_frame[node.frame] += through[id];
	}
	for (uint32_t i = 0; i < samples; i++)
		if (ret->by_stack[seen[i].stack] == 1)
			add_twig(ret, seen[i], through);
	group_twigs(ret);
	ret->exponent = MIN((double)ret->twigs.count / ret->stacks, MAX_EXPONENT);
}

/*
 * Where one twig forks, another grows. The common new stacks take one that forks from the same
 * function, which is a recorded call. There are too few of those for the rare ones, which take any.
 */
static struct draw new_stack(const struct model *model, double rank)
{
	const struct twig *twigs = model->twigs.items, *stock, *graft;
	struct random random;

	memcpy(&random.state, &rank, sizeof(rank));
	stock = &twigs[random_below(&random, model->twigs.count)];
	graft = &twigs[stock->first_alike + random_below(&random, stock->alike)];
	if (graft == stock || rank * random_share(&random) > model->stacks)
		graft = &twigs[random_below(&random, model->twigs.count)];
	return (struct draw){
		.sample = {stock->fork, stock->sample.thread, graft->sample.lines},
		.graft = graft,
		.variant = 1 + random_below(&random, UNSEEN_FUNCTIONS),
	};
}

/*
 * Given the recording, a stack seen n times has the weight n - exponent. The rest goes to unseen
 * stacks, by the mean lengths of the process's broken stick, whose tail is inverted here.
 */
struct draw model_draw(const struct model *model, struct random *random)
{
	struct observation sample =
		model->recording->samples.items[random_below(random, model->samples)];
	double exponent = model->exponent, beyond;

	if (random_share(random) * model->by_stack[sample.stack] > exponent)
		return (struct draw){.sample = sample};
	beyond = pow(random_share(random), -exponent / (1 - exponent)) - 1;
	return new_stack(model, floor(model->stacks * beyond));
}

void model_release(struct model *model)
{
	free(model->by_stack);
	free(model->by_frame);
	free(model->twigs.items);
}
