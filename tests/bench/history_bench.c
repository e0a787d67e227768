/*
 * The half of history.bench.js that needs the library. Each use prints JSON.
 *
 *   history_bench fit RECORDING
 *       Sets what the fitted generator makes beside the recording, which is a database.
 *   history_bench build DB FROM FULL_FROM TO SAMPLES THINNING RECORDING...
 *       Stores a history with SAMPLES in every 10 s. Before FULL_FROM a batch spans 5 minutes, and
 *       one sample stands for THINNING. Times are Unix seconds.
 *   history_bench sizes DB FULL_FROM NOW
 *       Rolls up what is due at NOW, and measures each tier.
 */
#include <inttypes.h>
#include <pthread.h>

#include "profile/codec.h"
#include "tests/bench/history_host.h"

#define SEED 1
#define WINDOW (10 * NS_PER_SECOND)
#define THIN_WINDOW (5 * NS_PER_MINUTE)
#define SAMPLES_A_PROGRAM (3920 / HOST_PROGRAMS)
#define HELD_OUT_FACTOR 8
#define STRETCH_FACTOR 32

static int64_t number(const char *text)
{
	return strtoll(text, NULL, 10);
}

static double cpu_seconds(void)
{
	return (double)clock_read(CLOCK_THREAD_CPUTIME_ID) / NS_PER_SECOND;
}

/* As a store keeps it, with its frames in a table apart. */
static size_t stored_size(const struct batch *batch)
{
	size_t count = frame_table_count(&batch->frames);
	AUTO_FREE uint64_t *refs = must_allocate(count, sizeof(*refs));
	AUTO(buffer_release) struct buffer bytes = {0};
	struct error err;

	for (size_t id = 0; id < count; id++)
		refs[id] = id;
	must(batch_encode(batch, refs, &bytes, &err), &err);
	return bytes.size;
}

struct figures {
	double stacks, nodes, functions, depths, with_lines, bytes;
};

/* Adds those of one window, whose samples are `recorded` ones, or else are drawn from the model. */
static void add_window(struct figures *sums, const struct model *model, uint32_t samples,
                       const struct observation *recorded, struct random *random)
{
	AUTO(batch_freep) struct batch *batch = daemon_batch((struct time_range){0, WINDOW}, 1);
	AUTO(program_release) struct program program;
	AUTO_FREE bool *is_stack = NULL;
	uint32_t series;

	program_init(&program, model, 0);
	program_begin(&program, batch);
	series = program_series(&program, 0);
	for (uint32_t i = 0; i < samples; i++) {
		struct draw draw =
			recorded ? (struct draw){.sample = recorded[i]} : model_draw(model, random);

		program_add(&program, series, &draw, 1, random);
	}
	must_have_memory(!batch_failed(batch));
	is_stack = must_allocate(tree_count(&batch->tree), sizeof(*is_stack));
	ARRAY_FOREACH(sample, batch->series.items[series].samples) {
		sums->stacks += !is_stack[sample->stack];
		is_stack[sample->stack] = true;
		sums->with_lines += sample->lines ? (double)sample->count : 0;
		for (uint32_t id = sample->stack; id; id = tree_get(&batch->tree, id).parent)
			sums->depths += (double)sample->count;
	}
	sums->nodes += (double)batch->tree.nodes.count;
	sums->functions += (double)frame_table_count(&batch->frames) - 1;
	sums->bytes += (double)stored_size(batch);
}

/* The mean of as many windows of `samples` as the recording would fill, or of one. */
static void print_window(const char *name, const struct model *model, uint32_t samples, bool drawn)
{
	const struct recording *recording = model->recording;
	uint32_t windows = MAX(recording->samples.count / samples, 1);
	struct random random = {SEED};
	struct figures sums = {0};

	for (size_t i = 0; i < windows; i++)
		add_window(&sums, model, samples,
		           drawn ? NULL : recording->samples.items + i * samples, &random);
	printf("\"%s\": {\"samples\": %u, \"stacks\": %f, \"nodes\": %f, \"functions\": %f, "
	       "\"depth\": %f, \"withLines\": %f, \"bytes\": %f},\n",
	       name, samples, sums.stacks / windows, sums.nodes / windows, sums.functions / windows,
	       sums.depths / windows / samples, sums.with_lines / windows / samples,
	       sums.bytes / windows);
}

static void fit(const char *database)
{
	AUTO(recording_release) struct recording recording;
	AUTO(model_release) struct model whole, part;
	uint32_t samples;

	recording_load(&recording, database);
	samples = recording.samples.count;
	model_fit(&whole, &recording, samples);
	model_fit(&part, &recording, samples / HELD_OUT_FACTOR);
	printf("{");
	print_window("realWindow", &whole, SAMPLES_A_PROGRAM, false);
	print_window("madeWindow", &whole, SAMPLES_A_PROGRAM, true);
	print_window("real", &whole, samples, false);
	print_window("made", &whole, samples, true);
	print_window("predicted", &part, samples, true);
	print_window("stretched", &whole, samples * STRETCH_FACTOR, true);
	printf("\"exponent\": %f, \"heldOutFactor\": %d}\n", whole.exponent, HELD_OUT_FACTOR);
}

static void maintain(struct store *store, int64_t now)
{
	struct error err;
	int more;

	do {
		more = store_maintain(store, now, now, &err);
		must(more, &err);
	} while (more);
}

/* The next batch is generated on a thread of its own, while the last is stored. */
struct maker {
	struct host *host;
	struct time_range window;
	uint32_t samples, weight;
	double cpu;
};

static void *make_batch(void *context)
{
	struct maker *maker = context;
	struct time_range window = maker->window;
	double start = cpu_seconds();
	struct batch *batch = host_batch(maker->host, window, maker->samples, maker->weight);

	maker->window = (struct time_range){window.to, window.to + (window.to - window.from)};
	maker->cpu += cpu_seconds() - start;
	return batch;
}

/* Stores the maker's batches up to `end`, keeping the store up as a daemon would. */
static void fill(const char *name, struct store *store, struct maker maker, int64_t end)
{
	AUTO(batch_freep) struct batch *batch = make_batch(&maker);
	double putting = 0, rolling = 0;
	int64_t batches = 0;
	struct error err;

	for (; batch->start < end; batches++) {
		double start = cpu_seconds(), put;
		pthread_t thread;
		void *next;

		must_have_memory(pthread_create(&thread, NULL, make_batch, &maker) == 0);
		must(store_put(store, batch, &err), &err);
		put = cpu_seconds();
		maintain(store, batch->end);
		putting += put - start;
		rolling += cpu_seconds() - put;
		if (isatty(STDERR_FILENO) && batch->end % NS_PER_HOUR == 0)
			(void)fprintf(stderr, "%s: %4lld h to go\r", name,
			              (end - batch->end) / NS_PER_HOUR);
		batch_free(batch);
		(void)pthread_join(thread, &next);
		batch = next;
	}
	printf("\"%s\": {\"batches\": %" PRId64 ", \"drawn\": %" PRId64
	       ", \"making\": %f, \"putting\": %f, \"rolling\": %f}",
	       name, batches, batches * maker.samples, maker.cpu, putting, rolling);
}

static struct store_limits default_limits(void)
{
	struct store_limits limits = {.max_bytes = DEFAULT_MAX_DISK};
	struct error err;

	must(retention_parse(NULL, &limits, &err), &err);
	return limits;
}

static void build(char **words, char **databases, size_t count)
{
	int64_t from = number(words[1]) * NS_PER_SECOND, to = number(words[3]) * NS_PER_SECOND;
	int64_t full_from = number(words[2]) * NS_PER_SECOND;
	uint32_t samples = number(words[4]), thinning = MAX(number(words[5]), 1);
	struct store_limits limits = default_limits();
	struct recording recordings[HOST_PROGRAMS];
	struct model models[HOST_PROGRAMS];
	AUTO(store_closep) struct store *store = NULL;
	struct host host;
	struct error err;

	for (size_t i = 0; i < count; i++) {
		recording_load(&recordings[i], databases[i]);
		model_fit(&models[i], &recordings[i], recordings[i].samples.count);
	}
	host_init(&host, models, count, SEED);
	host.slowed_from = full_from + (to - full_from) / 3;
	must(store_open(words[0], STORE_WRITE, &store, &err), &err);
	must(store_set_limits(store, &limits, &err), &err);
	printf("{");
	fill("thin", store,
	     (struct maker){&host,
	                    {from, from + THIN_WINDOW},
	                    samples * (THIN_WINDOW / WINDOW) / thinning,
	                    thinning,
	                    0},
	     full_from);
	printf(",\n");
	fill("full", store, (struct maker){&host, {full_from, full_from + WINDOW}, samples, 1, 0},
	     to);
	printf("}\n");
	host_release(&host);
	for (size_t i = 0; i < count; i++) {
		model_release(&models[i]);
		recording_release(&recordings[i]);
	}
}

/* Blocks and their `bytes`: those that hold thinned samples only, and those that hold none. */
struct tier_split {
	struct tier_usage thin, full;
};

static void split_tiers(struct store *store, const struct block_list *list, int64_t full_from,
                        struct tier_split *tiers)
{
	ARRAY_FOREACH(block, list->blocks) {
		AUTO(block_list_release) struct block_list children = {0};
		struct tier_split *tier = &tiers[block->tier];
		bool is_thin = block->stretch_count && block->stretches[0].from < full_from;
		struct tier_usage *part = is_thin ? &tier->thin : &tier->full;
		struct error err;

		part->blocks++;
		part->bytes += block->bytes;
		if (block->tier == TIER_RAW)
			continue;
		must(store_list_children(store, block, block->time, "cpu", &children, &err), &err);
		split_tiers(store, &children, full_from, tiers);
	}
}

static void sizes(const char *database, int64_t full_from, int64_t now)
{
	AUTO(store_closep) struct store *store = NULL;
	AUTO(block_list_release) struct block_list roots = {0};
	struct tier_split tiers[TIER_COUNT] = {0};
	struct store_limits limits = default_limits();
	struct store_usage usage;
	struct error err;

	must(store_open(database, STORE_WRITE, &store, &err), &err);
	maintain(store, now);
	must(store_measure(store, &usage, &err), &err);
	must(store_list_roots(store, (struct time_range){0, INT64_MAX}, "cpu", &roots, &err), &err);
	split_tiers(store, &roots, full_from, tiers);
	printf("{\"bytes\": %" PRId64 ", \"tiers\": [", usage.bytes);
	for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
		const struct tier_split *split = &tiers[tier];

		printf("%s\n{\"name\": \"%s\", \"seconds\": %lld, \"keptSeconds\": %lld, "
		       "\"blocks\": %" PRId64 ", \"bytes\": %" PRId64 ", "
		       "\"thin\": {\"blocks\": %" PRId64 ", \"cost\": %" PRId64 "}, "
		       "\"full\": {\"blocks\": %" PRId64 ", \"cost\": %" PRId64 "}}",
		       tier ? "," : "", tier_name(tier), tier_length(tier) / NS_PER_SECOND,
		       limits.keep[tier] / NS_PER_SECOND, usage.tiers[tier].blocks,
		       usage.tiers[tier].bytes, split->thin.blocks, split->thin.bytes,
		       split->full.blocks, split->full.bytes);
	}
	printf("]}\n");
}

int main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[1], "fit") == 0) {
		fit(argv[2]);
	} else if (argc > 8 && argc <= 8 + HOST_PROGRAMS && strcmp(argv[1], "build") == 0) {
		build(argv + 2, argv + 8, argc - 8);
	} else if (argc == 5 && strcmp(argv[1], "sizes") == 0) {
		sizes(argv[2], number(argv[3]) * NS_PER_SECOND, number(argv[4]) * NS_PER_SECOND);
	} else {
		(void)fprintf(stderr, "usage: see tests/bench/history_bench.c\n");
		return 2;
	}
	return 0;
}
