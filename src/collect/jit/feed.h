/* A perf map or a jitdump, followed into a table while it grows, or is written anew. */
#pragma once

#include <sys/stat.h>

#include "symbols/jitdump.h"
#include "symbols/perf_map.h"

/* Monotonic, like all times here. */
struct lifetime {
	int64_t began, ended; /* of the program; `ended` is INT64_MAX while it runs */
};

struct feed {
	struct jit_table table;
	int fd; /* or -1 */
	uint64_t inode;
	bool is_jitdump;
	bool is_snapshot; /* it lists the code of one moment, and is not a log */
	union {
		struct perf_map_reader map;
		struct jitdump_reader dump;
	};
	bool is_behind;    /* there is more to read */
	bool is_throttled; /* and it has had more than its share */
	bool was_stale, has_forgotten;

	int64_t offset, size, modified; /* the last two as of the last look, by the file's clock */
	uint64_t fingerprint;           /* of the bytes before `offset` */
	int64_t read_until;             /* what is not read yet was written after this */
	int64_t written;                /* when the file was last, once all of it is read */
	int64_t opened, bytes_read;
};

/* Takes the descriptor, in place of any earlier file. What that one told is kept. */
void feed_open(struct feed *feed, int fd, const struct stat *status);

/* Reads a bounded part of what is new, and returns whether there was any. */
bool feed_step(struct feed *feed, struct lifetime lifetime);

void feed_shrink(struct feed *feed);
void feed_release(struct feed *feed);
