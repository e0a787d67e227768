#include "base/json.h"
#include "query/spans.h"

int spans_get_stack(const struct spans *spans, const struct span_row *row, struct span_stack *stack)
{
	size_t depth = 0;

	for (uint32_t node = row->stack; node; node = tree_get(&spans->stacks, node).parent)
		depth++;
	if (ARRAY_RESERVE(stack->frames, depth) < 0)
		return -ENOMEM;
	stack->frames.count = depth;
	for (uint32_t node = row->stack; depth; node = tree_get(&spans->stacks, node).parent)
		stack->frames.items[--depth] = frame_table_get(
			&spans->answer.graph.frames, tree_get(&spans->stacks, node).frame);
	return 0;
}

static void put_id(struct buffer *out, const char *key, uint32_t id)
{
	if (id)
		json_integer(out, key, id);
	else
		json_null(out, key);
}

static void put_row(const struct spans *spans, const struct span_row *row, struct buffer *out)
{
	AUTO(array_release) struct span_stack stack = {0};

	json_open(out, NULL, '{');
	json_time(out, "time", row->start);
	json_integer(out, "duration", row->duration);
	json_integer(out, "wait", row->wait);
	json_integer(out, "self", row->self);
	json_string(out, "domain", spans_text(spans, row->source.domain));
	json_string(out, "name", spans_text(spans, row->source.name));
	json_string(out, "track", spans_text(spans, row->track));
	json_string(out, "host", spans_text(spans, row->source.host));
	json_string(out, "gpu", spans_text(spans, row->source.gpu));
	json_string(out, "engine", spans_text(spans, row->source.engine));
	json_string(out, "process", spans_text(spans, row->source.process));
	put_id(out, "pid", row->source.pid);
	json_string(out, "thread", spans_text(spans, row->source.thread));
	put_id(out, "tid", row->source.tid);
	json_integer(out, "bytes", row->bytes);
	json_bool(out, "estimated", row->estimated);
	out->failed |= spans_get_stack(spans, row, &stack) < 0;
	json_open(out, "stack", '[');
	ARRAY_FOREACH(frame, stack.frames)
		json_string(out, NULL, frame->name);
	json_close(out, ']');
	json_close(out, '}');
}

static void put_totals(const struct span_sum *sum, struct buffer *out)
{
	json_integer(out, "calls", sum->calls);
	json_integer(out, "total", sum->total);
	json_integer(out, "self", sum->self);
	json_real(out, "share", sum->share);
}

static void put_domains(const struct spans *spans, struct buffer *out)
{
	json_open(out, "domains", '[');
	ARRAY_FOREACH(domain, spans->domains) {
		json_open(out, NULL, '{');
		json_string(out, "domain", spans_text(spans, domain->domain));
		put_totals(domain, out);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void put_sum(const struct spans *spans, const struct span_sum *sum, struct buffer *out)
{
	json_open(out, NULL, '{');
	json_string(out, "domain", spans_text(spans, sum->domain));
	json_string(out, "name", spans_text(spans, sum->name));
	put_totals(sum, out);
	json_integer(out, "min", sum->min);
	json_integer(out, "max", sum->max);
	json_integer(out, "p50", sum->p50);
	json_integer(out, "p99", sum->p99);
	json_integer(out, "wait", sum->wait);
	json_integer(out, "bytes", sum->bytes);
	json_bool(out, "estimated", sum->estimated);
	json_bool(out, "exact_percentiles", sum->exact_percentiles);
	json_close(out, '}');
}

void spans_put_json(const struct spans *spans, struct buffer *out)
{
	json_open(out, NULL, '{');
	answer_put_json(&spans->answer, out);
	if (spans->summary)
		put_domains(spans, out);
	json_open(out, "rows", '[');
	ARRAY_FOREACH(row, spans->rows)
		put_row(spans, row, out);
	ARRAY_FOREACH(sum, spans->sums)
		put_sum(spans, sum, out);
	json_close(out, ']');
	json_close(out, '}');
}
