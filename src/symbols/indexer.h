/*
 * The indexer is a process with no capabilities that turns descriptors of images into descriptors
 * of their indexes: from the cache, or made by a sandboxed child. It works on one at a time, in
 * order.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "symbols/cache.h"
#include "symbols/debug/debug_build.h"

struct indexer {
	pid_t pid;
	int socket; /* readable when a reply waits */
};

struct indexer_reply {
	int code; /* 0, or why there is no index */
	struct cache_key identity;
	char message[200];
};

/* Start it early: it keeps a copy of the caller's memory. */
int indexer_start(struct indexer *indexer, struct error *err);
/* One for debug files, which yields the CPU to others. */
int indexer_start_background(struct indexer *indexer, int niceness, struct error *err);
/* One that runs `serve`, which answers each request on the socket with a struct indexer_reply. */
int indexer_fork(struct indexer *indexer, const char *name,
                 void (*serve)(int socket, void *context), void *context, struct error *err);
void indexer_stop(struct indexer *indexer);

/* None blocks. All return 0, -EAGAIN, or another negative errno if the indexer is gone. */
int indexer_request(const struct indexer *indexer, int image_fd);
int indexer_request_debug(const struct indexer *indexer, const int fds[DEBUG_INPUT_COUNT]);
int indexer_receive(const struct indexer *indexer, struct indexer_reply *reply, int *ret_index_fd);
