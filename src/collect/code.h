/*
 * Code that stacks pass through: an image, the kernel, a JIT's output. Samples hold addresses in
 * such sources; names are looked up only when a window is sealed, once for each distinct address.
 */
#pragma once

#include "profile/batch.h"

#define MAX_INLINE_DEPTH 64

struct named_frame {
	struct frame frame;
	const char *file; /* of the line being run, where it is not the frame's own; or NULL */
	uint32_t line;    /* 0 when unknown */
};

/* What one address stands for. The strings must hold until the next call on any source. */
struct code_names {
	struct named_frame frames[MAX_INLINE_DEPTH]; /* innermost first */
	size_t count;
	const char *build_id;       /* of frames[0].frame.image, or NULL */
	const char *problem, *cure; /* a note's code and message if names are missing, or NULL */
	const char *advice; /* how to get a name, where having none is no problem; or NULL */
	char text[512], cure_text[512]; /* room for strings that are made on the spot */
};

struct code_source;

struct code_source_ops {
	/* Whether waiting would bring no better names. NULL means always. */
	bool (*is_ready)(struct code_source *source);
	/* Sets at least one frame. `names` comes with one blank frame and nothing else set. */
	void (*name)(struct code_source *source, uint64_t address, struct code_names *names);
	/* NULL for a source that outlives all samples. */
	void (*free)(struct code_source *source);
};

struct code_source {
	const struct code_source_ops *ops;
	size_t references;
};

struct location {
	struct code_source *source;
	uint64_t address; /* in the source's own terms */
};

static inline struct code_source *code_source_hold(struct code_source *source)
{
	source->references++;
	return source;
}

static inline void code_source_drop(struct code_source *source)
{
	if (source && --source->references == 0 && source->ops->free)
		source->ops->free(source);
}

/* Anonymous executable memory, shown as "[jit]". */
extern struct code_source anonymous_code;
/* An address in no known mapping, shown as "[unknown]". */
extern struct code_source unknown_code;
