#include "unit.h"

#include "profile/codec.h"

static struct batch *random_batch(uint64_t *seed)
{
	struct batch *batch = batch_new();
	uint32_t stack = 0;

	batch->start = random_below(seed, 1ULL << 60);
	batch->end = batch->start + NS_PER_SECOND;
	batch->sequence = random_next(seed);
	for (size_t left = random_below(seed, 200); left; left--) {
		char name[] = {'a' + random_below(seed, 20), 0};
		struct frame frame = {name, "image", "", random_below(seed, 3), FRAME_NATIVE};
		struct series_key key = {.type = batch_string(batch, name), .period = 7};
		struct span_key span_key = {.name = key.type};
		struct sample sample = {.slot = random_below(seed, 50), .count = left};

		stack = batch_push_frame(batch, random_below(seed, 5) ? stack : 0, &frame);
		struct source_line lines[] = {{0, key.type, random_below(seed, 3)}, {2, 0, 300}};

		sample.stack = stack;
		sample.lines = batch_lines(batch, lines, random_below(seed, 3));
		sample.thread = batch_thread(batch, random_below(seed, 4), 9, name);
		sample.value = (int64_t)random_next(seed) >> 20;
		batch_add_sample(batch, batch_series(batch, &key), &sample);
		batch_add_span(batch, batch_span_group(batch, &span_key),
		               &(struct span){.start = batch->start + left,
		                              .duration = left,
		                              .stack = stack});
		batch_add_point(batch,
		                batch_counter(batch, &(struct counter_key){.name = key.type}),
		                batch->end - left, sample.value);
		batch_add_note(batch, &(struct note_key){.code = key.type}, left);
	}
	return batch;
}

/* Depends on each sample's stack and fields, but not on ids of nodes or on order. */
static uint64_t fingerprint(const struct batch *batch)
{
	uint64_t sum = batch->sequence + batch->start + 3 * (uint64_t)batch->end;

	ARRAY_FOREACH(series, batch->series) {
		ARRAY_FOREACH(sample, series->samples) {
			uint64_t mix = sample->value +
			               31 * (sample->count + 1009ULL * sample->slot) +
			               batch_get_thread(batch, sample->thread).pid;
			size_t count;
			const struct source_line *line =
				batch_get_lines(batch, sample->lines, &count);

			for (; count; count--, line++)
				mix = random_next(&mix) + line->depth + 5 * line->line +
				      7 * line->file;
			for (uint32_t at = sample->stack; at;
			     at = tree_get(&batch->tree, at).parent)
				mix = random_next(&mix) +
				      *frame_table_get(&batch->frames,
				                       tree_get(&batch->tree, at).frame)
				               .name;
			sum += mix;
		}
	}
	return sum;
}

TEST(a_batch_comes_back_as_it_went_in)
{
	uint64_t seed = 1;
	struct error err;

	for (int round = 0; round < 200; round++) {
		AUTO(batch_freep) struct batch *batch = random_batch(&seed);
		AUTO(batch_freep) struct batch *decoded = NULL;
		AUTO(buffer_release) struct buffer bytes = {0};
		AUTO(buffer_release) struct buffer again = {0};

		assert_ok(batch_encode(batch, NULL, &bytes, &err));
		assert_ok(batch_decode(bytes.data, bytes.size, &decoded, &err));
		assert_int_equal(fingerprint(decoded), fingerprint(batch));
		assert_ok(batch_encode(decoded, NULL, &again, &err));
		assert_int_equal(again.size, bytes.size);
		assert_memory_equal(again.data, bytes.data, bytes.size);
	}
}

TEST(damage_never_gives_other_data)
{
	uint64_t seed = 2;
	AUTO(batch_freep) struct batch *batch = random_batch(&seed);
	AUTO(buffer_release) struct buffer bytes = {0};
	struct error err;

	assert_ok(batch_encode(batch, NULL, &bytes, &err));
	for (size_t at = 0; at < bytes.size; at++) {
		AUTO(batch_freep) struct batch *decoded = NULL;

		assert_true(batch_decode(bytes.data, at, &decoded, &err) < 0);
		bytes.data[at] ^= 0x10;
		if (batch_decode(bytes.data, bytes.size, &decoded, &err) == 0)
			assert_int_equal(fingerprint(decoded), fingerprint(batch));
		bytes.data[at] ^= 0x10;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_batch_comes_back_as_it_went_in),
		cmocka_unit_test(damage_never_gives_other_data),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
