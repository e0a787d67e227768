#include <sys/mman.h>

#include "collect/markers/feed.h"

#define PIECES 4
#define PIECE_BYTES 512
#define SINCE 10

struct input {
	const uint8_t *bytes;
	size_t size;
};

static void fill(void *to, size_t size, struct input *in)
{
	size_t taken = MIN(size, in->size);

	memset(to, 0, size);
	memcpy(to, in->bytes, taken);
	in->bytes += taken;
	in->size -= taken;
}

/* Small numbers are in range, and large ones far out of it. */
static uint32_t number(struct input *in)
{
	uint8_t byte;

	fill(&byte, 1, in);
	return byte < 0xf0 ? byte % (PIECES + 1) : UINT32_MAX >> (byte & 15) * 2;
}

static void write_region(struct marker_region *region, struct input *in)
{
	region->header.stream_count = number(in);
	region->blocks_taken[0] = UINT64_MAX;
	for (size_t i = 0; i < PIECES; i++) {
		region->streams[i].first_block = number(in);
		region->streams[i].read_block = number(in);
		region->name_at[i + 1] = number(in);
		region->blocks[i].next = number(in);
	}
	for (size_t i = 0; i < PIECES; i++) {
		uint8_t words;

		fill(&words, 1, in);
		region->blocks[i].used = words < 0xf0 ? words : number(in);
		memset(region->blocks[i].words, 0, PIECE_BYTES);
		fill(region->blocks[i].words, MIN(words * 8U, PIECE_BYTES), in);
	}
}

static void check_spans(const struct batch *batch)
{
	ARRAY_FOREACH(group, batch->span_groups) {
		if (group->min < 0 || group->self < 0 || group->self > group->total ||
		    group->wait < 0 || group->bytes < 0 ||
		    !labels_valid(batch_get_labels(batch, group->key.labels)))
			abort();
		ARRAY_FOREACH(span, group->kept)
			if (span->start < SINCE)
				abort();
	}
}

/* The process writes its region anew between two readings, as a hostile one may at any time. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct marker_region *region;
	struct window window = {.batch = batch_new()};
	struct owner owner = {.references = 1};
	struct input in = {bytes, size};
	struct marker_feed feed;
	bool from_start = number(&in) != 1;

	region = region
	                 ?: mmap(NULL, sizeof(*region), PROT_READ | PROT_WRITE,
	                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	region->header = (struct marker_header){.pid = 1, .changed_at = number(&in)};
	region->header.clock_offset = (int64_t)((uint64_t)number(&in) << (number(&in) & 32));
	memcpy(region->texts, "\0a\0b\xff", 5);
	window.batch->sequence = 1;
	write_region(region, &in);
	marker_feed_init(&feed, region, &window, 1, 1);
	marker_feed_set_owner(&feed, &owner);
	feed.obeys_pause = true;
	marker_feed_begin(&feed, SINCE, from_start);
	for (int64_t time = SINCE; time < 1000; time *= 5)
		(void)marker_feed_owner_in(&feed, marker_feed_task_at(&feed, 1, time));
	if (in.size)
		write_region(region, &in);
	marker_feed_read(&feed, 1LL << 60);
	marker_feed_end(&feed, 1LL << 60);
	(void)marker_feed_take_stock(&feed);
	check_spans(window.batch);
	marker_feed_release(&feed);
	window_release(&window);
	return 0;
}
