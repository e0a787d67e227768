/* Who calls one function, or what it calls. */
#pragma once

#include "query/named_function.h"
#include "query/report.h"

enum call_direction {
	CALLERS,
	CALLEES,
};

struct calls {
	/* A row has the stacks with that direct call, each once; `self` has those that end in it.
	 */
	struct report report;
	enum call_direction direction;
	struct named_function function;
	bool lower_bound; /* pruned subtrees may hold more of the function */
	/* The function under the root, and its callers or callees under that; each stack once. */
	struct outline tree;
};

/* `top` limits the rows; 0 keeps all. `ret` starts zeroed; release it also after a failure. */
int query_calls(struct store *store, const struct query *query, const char *function,
                enum call_direction direction, size_t top, struct calls *ret, struct error *err);
/* Cuts the tree to `max_nodes`. */
void calls_put_json(struct calls *calls, size_t max_nodes, struct buffer *out);
void calls_release(struct calls *calls);

static inline const char *call_direction_name(enum call_direction direction)
{
	return direction == CALLERS ? "callers" : "callees";
}
