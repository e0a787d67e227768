/* Tells deployments from the build ids that blocks hold. */
#pragma once

#include "query/merge.h"

/* One build of an image took another's place. The strings live as long as the answer. */
struct deployment {
	const char *image, *old_build, *new_build;
	const char *host; /* the first to get it */
	size_t host_count;
	struct time_range first; /* the block in which it was first seen */
	int64_t last;            /* by when the last host had it */
};

struct deployments {
	ARRAY(struct deployment) list;
};

/* A time in which a host ran one build of an image. The names are the log's strings. */
struct build_stay {
	uint32_t host, image, build;
	struct time_range first;   /* block */
	int64_t last, before_last; /* the starts of the last two blocks */
};

/* A zeroed one is empty. */
struct build_log {
	struct interner strings;
	ARRAY(struct build_stay) stays;
	struct map
		latest; /* by host and image, the place in `stays`, plus 1, of the last one seen */
	struct interner keys;
	struct map by_key; /* likewise by the id in `keys` of a host, an image and a build */
};

/* Blocks must come by start. Returns 0 or -ENOMEM. */
int build_log_add(struct build_log *log, const struct block_sums *sums);
/* In order of time. Nothing more can be added after it. Returns 0 or -ENOMEM. */
int build_log_deployments(struct build_log *log, struct answer *answer, struct deployments *ret);
void build_log_release(struct build_log *log);
