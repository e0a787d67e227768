/*
 * Where an image's debug files may be: inside the root of a process that maps it, then on the host.
 * Only the owner is checked here; whether a file fits is for the sandbox to find out.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"
#include "symbols/index.h"

/* Another's view of the files. Both are -1 where that is our own. */
struct foreign_root {
	int folder;
	int mounts; /* its namespace, without which the mounts below `folder` would vanish */
};

#define NO_FOREIGN_ROOT ((struct foreign_root){-1, -1})

/* Does nothing if one is held already. */
void foreign_root_hold(struct foreign_root *root, pid_t tid);
void foreign_root_release(struct foreign_root *root);

struct candidate {
	int fd;
	uint64_t version; /* differs for another file, or after a change */
};

struct debug_search {
	struct foreign_root root;
	uid_t owner;                   /* of the image */
	ARRAY(struct candidate) found; /* the likeliest first */
};

/* `path` and `index` are the image's. */
void debug_search_for_image(struct debug_search *search, const char *path,
                            const struct index *index);
/* For the shared file that the debug file `fd`, with its `index`, links to. */
void debug_search_for_shared(struct debug_search *search, int fd, const struct index *index);

/* Hands over the first that was found, or yields -1. */
int debug_search_take(struct debug_search *search);
/* Closes all that was found. */
void debug_search_clear(struct debug_search *search);
