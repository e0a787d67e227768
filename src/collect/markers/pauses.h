/* The latest times for which a program paused its recording. A wait may span many of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct pause {
	int64_t start, end; /* `end` is INT64_MAX while it lasts */
};

struct pauses {
	ARRAY(struct pause) list; /* oldest first */
};

void pauses_set(struct pauses *pauses, bool is_paused, int64_t time);
/* The last that started before `time`, or zeroes. */
struct pause pauses_last_before(const struct pauses *pauses, int64_t time);
