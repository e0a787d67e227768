/*
 * Takes images through the search for their debug information. A job offers each file that it found
 * to a second indexer, which works in the background so that no unwind table waits behind a big
 * debug file, and then asks debuginfod if that is allowed. Nothing here blocks.
 */
#pragma once

#include "collect/image.h"
#include "collect/options.h"
#include "symbols/indexer.h"

enum debug_worker {
	DEBUG_INDEXER,
	DEBUG_FETCHER,
	DEBUG_WORKER_COUNT,
};

struct debug_jobs {
	const struct collect_options *options;
	int poller;
	struct indexer workers[DEBUG_WORKER_COUNT];
	struct debug_job *running[DEBUG_WORKER_COUNT];
	ARRAY(struct debug_job *) all;
};

/* An image that is further along. */
struct debug_news {
	struct image *image; /* holds a reference */
	int index;           /* of an index with a better table than its own, to be closed; or -1 */
	struct cache_key identity;
	bool is_overdue; /* its unwinding is to wait no longer */
};

int debug_jobs_start(struct debug_jobs *jobs, const struct collect_options *options, int poller,
                     struct error *err);
void debug_jobs_release(struct debug_jobs *jobs);

/*
 * Searches for an indexed image. `file` is one of its mappings; it may be NULL while the image
 * holds its descriptor. Returns whether the image's unwinding should wait for news.
 */
bool debug_jobs_add(struct debug_jobs *jobs, struct image *image, const struct mapped_file *file);

/* Takes replies, and yields one piece of news for each call that returns true. */
bool debug_jobs_next(struct debug_jobs *jobs, struct debug_news *ret);

/* Marks an image for another search when it is time: a debug file may be installed at any moment.
 */
void debug_jobs_age(struct image *image, int64_t now);
