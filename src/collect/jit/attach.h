/*
 * Asks a HotSpot JVM to write its perf map, as `jcmd PID Compiler.perfmap` does. A helper process
 * does the talking, as the JVM's own user, so that a slow or hostile JVM holds up nothing.
 */
#pragma once

#include "collect/jit/home.h"

enum attach_result {
	ATTACH_DONE,
	ATTACH_NOT_YET, /* it is starting, or ending, or busy */
	/* The rest are for good. */
	ATTACH_DENIED,
	ATTACH_REFUSED,
	ATTACH_TOO_OLD,
	ATTACH_RESULT_COUNT,
};

/* The helper's pid, or a negative errno. */
pid_t attach_start(struct home *home);

/* Returns whether the helper has ended, and then reaps it. */
bool attach_has_ended(pid_t helper, enum attach_result *ret);
