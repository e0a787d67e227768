/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What the tracer of waits and the collector share. */
#pragma once

#include "bpf/abi.h"

enum wait_kind {
	WAIT_CPU,
	WAIT_SLEEP,
	WAIT_IO,
	WAIT_UNINTERRUPTIBLE,
	WAIT_STOPPED,
	WAIT_GPU, /* the collector tells it from the kernel's frames */
	WAIT_KIND_COUNT,
};

/* A thread left its CPU for the reason `kind`. From `woken` on it waited for a CPU. */
struct wait {
	__u64 began, woken; /* `woken` is 0 until then */
	__u32 kind;
};

/* It comes before the RECORD_WAIT_STACK with the same slot and time. */
struct wait_record {
	struct record_header header;
	struct wait wait;
	__u64 ended;
	__u64 weight; /* for a sample of short waits, the time that it stands for; else 0 */
	__u64 was_listed;
};

/* A wait that has not ended, as the iterator writes it. Only the kernel's frames follow. */
struct sleeper_record {
	struct wait wait;
	struct walk walk;
	__u64 thread_pointer;
	struct stack_record stack; /* if it ends in WALK_NO_TABLE, `walk` is where to start */
};

struct wait_settings {
	__u64 stride;       /* waits shorter than this may be sampled */
	__u64 cgroup;       /* the scope's id */
	__u64 attached;     /* what a thread remembers from before this time is stale */
	__u64 list_before;  /* the iterator lists waits that began before this time */
	__u64 unseen_since; /* and dates those that it is the first to see from this one */
};

struct wait_losses {
	__u64 waits, threads;
};
