#include "profile/tree.h"

static uint64_t key_of(struct tree_node node)
{
	return (uint64_t)node.parent << 32 | node.frame;
}

static uint32_t fail(struct tree *tree)
{
	tree->failed = true;
	return 0;
}

uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t frame)
{
	struct tree_node node = {parent, frame};
	uint32_t id;

	for (; tree->indexed < tree->nodes.count; tree->indexed++) {
		uint64_t key = key_of(tree->nodes.items[tree->indexed]);

		if (map_put(&tree->children, key, tree->indexed + 1) < 0)
			return fail(tree);
	}
	id = map_get(&tree->children, key_of(node));
	if (id)
		return id;
	if (tree->nodes.count >= INT32_MAX || ARRAY_PUSH(tree->nodes, node) < 0)
		return fail(tree);
	return tree->nodes.count;
}

void tree_release(struct tree *tree)
{
	free(tree->nodes.items);
	map_release(&tree->children);
	*tree = (struct tree){0};
}
