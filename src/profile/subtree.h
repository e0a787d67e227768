/* Sums over some of a batch's stacks, at a cost that follows those stacks and not the whole tree.
 */
#pragma once

#include "profile/tree.h"

struct subtree_node {
	uint32_t node;   /* of the tree */
	uint32_t parent; /* a position in the subtree */
	int64_t self, total;
	uint64_t count; /* its own */
};

struct subtree {
	const struct tree *tree;
	struct subtree_node *nodes; /* the root first, and parents before their children */
	size_t count;
	uint32_t *positions; /* by node of the tree; 0 if it is not in */
};

/* Returns 0 or -ENOMEM. Release it either way. */
int subtree_prepare(struct subtree *subtree, const struct tree *tree);
void subtree_add(struct subtree *subtree, uint32_t stack, int64_t value, uint64_t count);
/* Fills in each `total`. Call it once the last stack is in. */
void subtree_sum(struct subtree *subtree);
void subtree_clear(struct subtree *subtree);
void subtree_release(struct subtree *subtree);

/*
 * For each node of a tree in pre-order, whether no caller has the same key: summing those nodes
 * counts a stack once, however it recurses. `keys` is by frame, and below `key_count`. NULL when
 * out of memory.
 */
bool *tree_find_outermost(const struct tree *tree, const uint32_t *keys, size_t key_count);
