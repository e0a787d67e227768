/* The functions of a file that match some globs, and where to probe them. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"

#define SITES_MAX_GLOBS 64
#define SITES_MAX_FUNCTIONS 4096

enum site_item_kind {
	ITEM_FUNCTION, /* the items up to the next function are its own */
	ITEM_RETURN,
	ITEM_RESTART,
	ITEM_NEAR,     /* a name that is like a glob that matched nothing */
	ITEM_REFUSED,  /* a name that matched but cannot be probed */
	ITEM_RESOLVER, /* one that matched but only picks the real function (IFUNC) */
	ITEM_RUN_PATH, /* where the file looks for libraries */
};

enum site_item_flag {
	ITEM_IS_GO = 1,
	ITEM_MAY_LEAVE = 2, /* it may end at no return that is listed */
	ITEM_HAS_RETURNS = 4,
};

struct site_item {
	enum site_item_kind kind;
	uint32_t flags;
	uint64_t offset;    /* in the file */
	uint64_t globs;     /* a bit for each that it concerns */
	const char *symbol; /* as the linker knows it */
	const char *name;   /* as people write it */
};

struct sites {
	struct buffer bytes; /* holds the strings */
	ARRAY(struct site_item) items;
};

/*
 * Has the file parsed by a sandboxed child with no capabilities, and waits for it. Globs may be
 * NULL. -ENOEXEC means that it is no program or library for this machine.
 */
int sites_find(int fd, const char *const globs[SITES_MAX_GLOBS], struct sites *ret,
               struct error *err);
void sites_release(struct sites *sites);

/* The child's part. `bytes` must be writable. */
int sites_write(void *bytes, size_t size, const char *const globs[SITES_MAX_GLOBS],
                struct buffer *out, struct error *err);
/* Fills `items` from `bytes`. */
int sites_read(struct sites *sites, struct error *err);
