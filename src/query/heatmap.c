#include "query/heatmap.h"

#include <math.h>

#include "base/json.h"
#include "base/text.h"
#include "query/merge.h"

#define MAX_HOURS 24

struct painter {
	struct time_sink sink;
	struct heatmap *heatmap;
	struct time_range time;
	bool saw_untimed;
};

static int begin(struct time_sink *sink, struct time_range time)
{
	struct painter *painter = CONTAINER_OF(sink, struct painter, sink);
	struct heatmap *heatmap = painter->heatmap;

	painter->time = time;
	heatmap->start = time.from / NS_PER_SECOND * NS_PER_SECOND;
	heatmap->seconds = (MAX(time.to - 1, time.from) - heatmap->start) / NS_PER_SECOND + 1;
	heatmap->cells = calloc(heatmap->seconds * CELLS_PER_SECOND, sizeof(*heatmap->cells));
	return heatmap->cells ? 0 : -ENOMEM;
}

/* Spreading a value that has no instant would paint an evenness that nobody saw. */
static void add(struct time_sink *sink, struct time_range time, uint32_t group, double value)
{
	struct painter *painter = CONTAINER_OF(sink, struct painter, sink);
	struct heatmap *heatmap = painter->heatmap;
	size_t cell = (time.from - heatmap->start) / SLOT_NS;

	(void)group;
	if (time.from / SLOT_NS == (time.to - 1) / SLOT_NS &&
	    cell < heatmap->seconds * CELLS_PER_SECOND) {
		heatmap->cells[cell] += value;
		return;
	}
	heatmap->untimed += value;
	painter->saw_untimed = true;
}

static void finish(const struct painter *painter)
{
	struct heatmap *heatmap = painter->heatmap;

	for (size_t cell = 0; cell < heatmap->seconds * CELLS_PER_SECOND; cell++) {
		struct time_range time = heatmap_cell_time(heatmap, cell);

		heatmap->max = fmax(heatmap->max, heatmap->cells[cell]);
		if (heatmap->cells[cell] == 0 && !(time_overlap(time, painter->time) &&
		                                   coverage_within(&painter->sink.coverage, time)))
			heatmap->cells[cell] = NAN;
	}
	if (!painter->saw_untimed)
		return;
	heatmap->answer.partial = true;
	answer_warn(&heatmap->answer, 0,
	            "some data, such as folded stacks, has no times of its own and is in no cell: "
	            "a timeline shows it");
}

void heatmap_put_range(const struct heatmap *heatmap, struct time_range time, struct buffer *out)
{
	if (heatmap->snapshot[0])
		buffer_printf(out, "@%s:", heatmap->snapshot);
	buffer_printf(out, "%s..%s", time_text(time.from).text, time_text(time.to).text);
}

int query_heatmap(struct store *store, const struct query *query, struct heatmap *ret,
                  struct error *err)
{
	struct painter painter = {.sink = {.begin = begin, .add = add}, .heatmap = ret};
	struct merge_options options = {.sink = &painter.sink};
	AUTO(buffer_release) struct buffer whole_cells = {0};
	struct query raw = *query;
	struct range range;
	int status;

	if (range_resolve(store, query->range, query->time, &range, err) < 0)
		return err->code;
	if (range.time.to - range.time.from > MAX_HOURS * NS_PER_HOUR)
		return error_set(
			err, -EINVAL,
			"a heat map covers at most %d hours, and this range is %s: find the "
			"time on a timeline, and ask for that",
			MAX_HOURS, duration_text(range.time.to - range.time.from).text);
	/* A cell that the range cut would show less than a selection of it gives. */
	range.time.from -= range.time.from % SLOT_NS;
	if (range.time.to % SLOT_NS && range.time.to < INT64_MAX - SLOT_NS)
		range.time.to += SLOT_NS - range.time.to % SLOT_NS;
	text_copy(ret->snapshot, sizeof(ret->snapshot), range.snapshot);
	heatmap_put_range(ret, range.time, &whole_cells);
	raw.range = buffer_text(&whole_cells);
	raw.exact = true;
	status = whole_cells.failed ? error_nomem(err)
	                            : query_merge(store, &raw, &options, &ret->answer, err);
	if (status == 0)
		finish(&painter);
	coverage_release(&painter.sink.coverage);
	return status;
}

void heatmap_put_json(const struct heatmap *heatmap, struct buffer *out)
{
	json_open(out, NULL, '{');
	answer_put_json(&heatmap->answer, out);
	json_string(out, "snapshot", heatmap->snapshot[0] ? heatmap->snapshot : NULL);
	json_time(out, "start", heatmap->start);
	json_integer(out, "step", SLOT_NS);
	json_real(out, "max", heatmap->max);
	json_real(out, "untimed", heatmap->untimed);
	json_open(out, "seconds", '[');
	for (size_t second = 0; second < heatmap->seconds; second++) {
		json_open(out, NULL, '[');
		for (size_t i = 0; i < CELLS_PER_SECOND; i++)
			json_real(out, NULL, heatmap->cells[second * CELLS_PER_SECOND + i]);
		json_close(out, ']');
	}
	json_close(out, ']');
	json_close(out, '}');
}

void heatmap_release(struct heatmap *heatmap)
{
	free(heatmap->cells);
	answer_release(&heatmap->answer);
}
