/* What can be told about a HotSpot JVM from outside, without disturbing it. */
#pragma once

#include "collect/jit/home.h"

struct hotspot_flags {
	bool are_complete; /* no option can have come from a place that was not read */
	bool keeps_frame_pointers, dumps_map_at_exit, refuses_attach;
};

struct hotspot_flags hotspot_read_flags(struct home *home);

/* Whether it runs HotSpot's own threads, among them the one that answers SIGQUIT. */
bool hotspot_is_running(const struct home *home);
