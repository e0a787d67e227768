#include "query/task_names.h"

#include "base/text.h"

static const char *task_of(const struct batch *batch, uint32_t labels)
{
	return labels_get(batch_get_labels(batch, labels), "task");
}

/* The stack without the GPU's frames at its leaf. */
static int find_submitter(struct functions *functions, const struct batch *batch, uint32_t *stack,
                          struct error *err)
{
	while (*stack) {
		struct tree_node node = tree_get(&batch->tree, *stack);
		struct function function;

		if (functions_find(functions, batch->frame_refs.items[node.frame], &function, err) <
		    0)
			return err->code;
		if (function.kind != FRAME_GPU)
			break;
		*stack = node.parent;
	}
	return 0;
}

static int rename_leaves(struct functions *functions, struct batch *batch, struct series *series,
                         struct error *err)
{
	uint32_t task = interner_add_text(&functions->tasks, task_of(batch, series->key.labels));
	uint32_t frame = batch->frame_refs.count;

	if (functions->tasks.failed || ARRAY_PUSH(batch->frame_refs, FIRST_TASK_REF + task) < 0)
		return error_nomem(err);
	ARRAY_FOREACH(sample, series->samples) {
		uint32_t submitter = sample->stack;

		if (find_submitter(functions, batch, &submitter, err) < 0)
			return err->code;
		if (submitter != sample->stack)
			sample->stack = tree_child(&batch->tree, submitter, frame);
	}
	return batch->tree.failed ? error_nomem(err) : 0;
}

/* Readers count on the order that a decoded tree has: each node right before all of its subtree. */
static int restore_order(struct batch *batch)
{
	struct tree *tree = &batch->tree;
	size_t count = tree_count(tree);
	AUTO_FREE uint32_t *below = calloc(3 * count, sizeof(*below));
	AUTO_FREE struct tree_node *nodes = calloc(count, sizeof(*nodes));
	uint32_t *place, *last_used;

	if (!below || !nodes)
		return -ENOMEM;
	place = below + count;
	last_used = place + count;
	for (uint32_t id = count - 1; id > 0; id--)
		below[tree_get(tree, id).parent] += below[id] + 1;
	for (uint32_t id = 1; id < count; id++) {
		struct tree_node node = tree_get(tree, id);

		place[id] = last_used[id] = last_used[node.parent] + 1;
		last_used[node.parent] += below[id] + 1;
		nodes[place[id] - 1] = (struct tree_node){place[node.parent], node.frame};
	}
	memcpy(tree->nodes.items, nodes, tree->nodes.count * sizeof(*nodes));
	map_release(&tree->children);
	tree->indexed = 0;
	ARRAY_FOREACH(series, batch->series)
		ARRAY_FOREACH(sample, series->samples)
			sample->stack = place[sample->stack];
	ARRAY_FOREACH(group, batch->span_groups)
		ARRAY_FOREACH(span, group->kept)
			span->stack = place[span->stack];
	return 0;
}

/* Copies and moves keep their names, which say where the bytes went. */
static bool is_gpu_work(const struct batch *batch, const struct span_group *group)
{
	return !group->bytes && (text_equal(batch_text(batch, group->key.domain), "gpu") ||
	                         *labels_get(batch_get_labels(batch, group->key.labels), "gpu"));
}

int task_names_apply(struct functions *functions, struct batch *batch, struct error *err)
{
	size_t nodes = tree_count(&batch->tree);

	ARRAY_FOREACH(group, batch->span_groups)
		if (is_gpu_work(batch, group) && *task_of(batch, group->key.labels))
			group->key.name = batch_string(batch, task_of(batch, group->key.labels));
	ARRAY_FOREACH(series, batch->series) {
		const char *type = batch_text(batch, series->key.type);

		if (batch->tree.nodes.count && *task_of(batch, series->key.labels) &&
		    (text_equal(type, "gpu") || text_equal(type, "gpu-wait")) &&
		    rename_leaves(functions, batch, series, err) < 0)
			return err->code;
	}
	if (tree_count(&batch->tree) > nodes && restore_order(batch) < 0)
		return error_nomem(err);
	return batch->strings.failed ? error_nomem(err) : 0;
}
