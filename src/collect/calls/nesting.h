/*
 * Pairs entries with returns, by where they lie in the stack. A call whose return was not seen (an
 * exception, a longjmp, a jump out of the file) shows when its stack is next seen above it.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "bpf/calls_abi.h"
#include "profile/span.h"

#define MAX_CALL_DEPTH 65536

struct open_call {
	struct span span; /* its times are monotonic; `self` holds the children's until it ends */
	int64_t position;
	int64_t last_seen;
	uint64_t return_address, goroutine;
	uint32_t function, name;
	uint32_t pid, tid;
	bool may_restart;
	void *caller; /* the user's */
};

enum call_end {
	CALL_RETURNED,
	CALL_LEFT,    /* unseen; it lasted at least until `last_seen` */
	CALL_RUNNING, /* as far as is known */
	CALL_LOST,
};

struct nesting {
	struct map strands; /* by thread or goroutine */
	/* Called for each call, innermost first. It gives the time at which the call ended. */
	int64_t (*end_of)(const struct open_call *call, enum call_end end, int64_t time,
	                  void *context);
	void (*finished)(const struct open_call *call, enum call_end end, void *context);
	void *context;
	uint64_t last_id;
};

/* Yields the new call, for `name`, `caller` and the like; NULL if it is none, or too deep. */
struct open_call *nesting_enter(struct nesting *nesting, const struct call_record *record,
                                bool *ret_is_lost);
void nesting_restart(struct nesting *nesting, const struct call_record *record);
void nesting_return(struct nesting *nesting, const struct call_record *record);

/* Ends the calls of the threads that `is_chosen` picks, or of all if it is NULL. */
void nesting_end(struct nesting *nesting, enum call_end end, int64_t time,
                 bool (*is_chosen)(const struct open_call *call, const void *context),
                 const void *context);
void nesting_release(struct nesting *nesting);
