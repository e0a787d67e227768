/* Names live in private memory, which a fork inherits, and are copied to the region on first use.
 */
#pragma once

#include "markers/abi.h"
#include "markers/markers.h"

void names_publish(struct marker_region *region, marker_name name);

/* The name as a record gives it. */
static inline uint16_t names_share(struct marker_region *region, marker_name name)
{
	if (name >= MARKERS_MAX_NAMES)
		return 0;
	if (name && !MARKERS_LOAD(region->name_at[name]))
		names_publish(region, name);
	return (uint16_t)name;
}
