/* One captured stack, as addresses. Samples with the same stack share one. */
#pragma once

#include "collect/code.h"
#include "collect/leaf.h"
#include "collect/owner.h"

struct jit;

struct trace {
	size_t references;
	struct owner *owner;
	struct jit *jit; /* names its generated code, as of `time`; may be NULL */
	int64_t time;
	uint32_t pid, tid;
	char thread[COMM_BYTES];
	enum walk_end end;             /* WALK_NO_TABLE while it waits for an index */
	ARRAY(struct location) frames; /* leaf first, the kernel's before the user's */
	size_t kernel_depth;
	size_t hidden_leaves; /* frames that only served to take the stack */
	struct frameless_leaf leaf;
	bool is_cut; /* memory ran out */

	struct python_stack *python; /* until the walk is over and it has joined `frames` */
	size_t python_leaf;          /* the position of the innermost Python frame, plus one */
	bool leaf_is_python;         /* the user leaf is the interpreter's own code */

	/* Its ids in the window that used it last. */
	struct {
		uint64_t window;
		uint32_t position, labels, thread;
	} seen;
};

/* Holds one reference, and no frames yet. NULL when out of memory. */
struct trace *trace_new(struct owner *owner, const struct stack_record *record);
void trace_add_frame(struct trace *trace, struct code_source *source, uint64_t address);
/* Keeps the first `count` frames, since the rest cannot be trusted. */
void trace_cut(struct trace *trace, size_t count, enum walk_end reason);
struct trace *trace_hold(struct trace *trace);
void trace_drop(struct trace *trace);

/* The words for "[incomplete: ...]". */
const char *walk_end_text(enum walk_end end);
