#include "collect/jit/placeholder.h"

#include <inttypes.h>

#include "collect/jit/state.h"

/* A collector makes no other frames of this kind. */
#define PLACEHOLDER_KIND FRAME_PRUNED

struct renamed_frame {
	uint32_t frame;
	uint32_t file, line, problem, cure;
};

struct renamed_node {
	uint32_t node;
	uint32_t line_depth;               /* of the innermost user frame */
	const struct renamed_frame *line;  /* that frame */
	const struct renamed_frame *noted; /* the innermost with a problem, or NULL */
};

struct frame placeholder_frame(const struct placeholder *placeholder, char *text, size_t size)
{
	(void)snprintf(text, size, "%" PRIx64 " %" PRIx64 " %" PRId64, placeholder->jit_id,
	               placeholder->address, placeholder->time);
	return (struct frame){.name = text, .kind = PLACEHOLDER_KIND};
}

static bool read_placeholder(const struct frame *frame, struct placeholder *ret)
{
	return frame->kind == PLACEHOLDER_KIND &&
	       sscanf(frame->name, "%" SCNx64 " %" SCNx64 " %" SCNd64, &ret->jit_id, &ret->address,
	              &ret->time) == 3;
}

bool placeholders_are_in(const struct batch *batch)
{
	for (uint32_t id = 1; id < frame_table_count(&batch->frames); id++)
		if (frame_table_get(&batch->frames, id).kind == PLACEHOLDER_KIND)
			return true;
	return false;
}

static struct renamed_frame rename_frame(struct jits *jits, struct batch *batch, struct frame frame,
                                         bool may_wait)
{
	static struct code_names names;
	struct renamed_frame renamed = {0};
	struct placeholder placeholder;
	struct jit *jit;

	if (read_placeholder(&frame, &placeholder) &&
	    (jit = map_get_pointer(&jits->awaited, placeholder.jit_id))) {
		names.frames[0] = (struct named_frame){0};
		names.problem = names.cure = NULL;
		jit_name(jit, placeholder.address, placeholder.time, may_wait, &names);
		frame = names.frames[0].frame;
		renamed.file = batch_string(batch, names.frames[0].file);
		renamed.line = names.frames[0].line;
		renamed.problem = batch_string(batch, names.problem);
		renamed.cure = batch_string(batch, names.cure);
	}
	renamed.frame = frame_table_add(&batch->frames, &frame);
	return renamed;
}

static struct renamed_node rename_node(struct batch *batch, const struct renamed_node *parent,
                                       const struct renamed_frame *frame)
{
	bool is_kernel = frame_table_get(&batch->frames, frame->frame).kind == FRAME_KERNEL;

	return (struct renamed_node){
		.node = tree_child(&batch->tree, parent->node, frame->frame),
		.line_depth = is_kernel ? parent->line_depth + 1 : 0,
		.line = is_kernel ? parent->line : frame,
		.noted = frame->problem ? frame : parent->noted,
	};
}

static void rename_sample(struct batch *batch, const struct series_key *key, struct sample *sample,
                          const struct renamed_node *node)
{
	sample->stack = node->node;
	if (key->period && node->line && node->line->line)
		sample->lines = batch_lines(
			batch,
			&(struct source_line){node->line_depth, node->line->file, node->line->line},
			1);
	if (node->noted)
		batch_add_note(batch,
		               &(struct note_key){batch->default_type, key->labels,
		                                  node->noted->problem, node->noted->cure, 0},
		               1);
}

/* A decoded batch lacks the index that adding a note goes by. */
static void index_notes(struct batch *batch)
{
	__typeof__(batch->notes) notes = TAKE(batch->notes, (__typeof__(notes)){0});

	interner_release(&batch->note_index);
	ARRAY_FOREACH(note, notes)
		batch_add_note(batch, &note->key, note->count);
	free(notes.items);
}

static void rename_stacks(struct batch *batch, const struct renamed_node *nodes)
{
	index_notes(batch);
	ARRAY_FOREACH(series, batch->series) {
		ARRAY_FOREACH(sample, series->samples)
			rename_sample(batch, &series->key, sample, &nodes[sample->stack]);
		series_merge_samples(series);
	}
	ARRAY_FOREACH(group, batch->span_groups)
		ARRAY_FOREACH(span, group->kept)
			span->stack = nodes[span->stack].node;
}

void placeholders_rename(struct jits *jits, struct batch *batch, bool may_wait)
{
	AUTO(frame_table_release)
	struct frame_table old_frames = TAKE(batch->frames, (struct frame_table){0});
	AUTO(tree_release) struct tree old_tree = TAKE(batch->tree, (struct tree){0});
	AUTO_FREE struct renamed_frame *frames =
		calloc(frame_table_count(&old_frames), sizeof(*frames));
	AUTO_FREE struct renamed_node *nodes = calloc(tree_count(&old_tree), sizeof(*nodes));

	if (!frames || !nodes) {
		batch->failed = true;
		return;
	}
	for (uint32_t id = 1; id < frame_table_count(&old_frames); id++)
		frames[id] = rename_frame(jits, batch, frame_table_get(&old_frames, id), may_wait);
	for (uint32_t id = 1; id < tree_count(&old_tree) && !batch_failed(batch); id++) {
		struct tree_node node = tree_get(&old_tree, id);

		nodes[id] = rename_node(batch, &nodes[node.parent], &frames[node.frame]);
	}
	if (!batch_failed(batch))
		rename_stacks(batch, nodes);
}
