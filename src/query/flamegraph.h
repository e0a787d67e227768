/* A graph as the page draws it. */
#pragma once

#include "query/query.h"

#define DEFAULT_MAX_NODES 20000

/* Cuts the outline to `max_nodes`, and writes "frames" and "nodes" into an open object. */
void outline_put_json(struct outline *outline, size_t max_nodes, bool with_base,
                      struct buffer *out);

/* `root` and `key` are as for answer_zoom(). */
int flamegraph_put_json(struct answer *answer, const char *root, const char *key, int64_t max_nodes,
                        struct buffer *out, struct error *err);
