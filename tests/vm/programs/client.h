/* What the users of /dev/fakegpu share. */
#pragma once

#include <err.h>
#include <fcntl.h>
#include <string.h>

#include "../module/fakegpu.h"

static inline int open_fakegpu(void)
{
	int fd = open(FAKEGPU_PATH, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		err(1, "cannot open " FAKEGPU_PATH "; is the fakegpu module loaded?");
	return fd;
}

static inline enum fakegpu_driver driver_named(const char *name)
{
	static const char *const names[] = {FAKEGPU_DRIVER_NAMES};

	for (int i = 0; i < FAKEGPU_DRIVERS; i++)
		if (!strcmp(name, names[i]))
			return i;
	errx(2, "no driver is called '%s': choose fakegpu, amdgpu, i915 or xe", name);
}
