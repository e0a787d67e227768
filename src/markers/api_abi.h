/* What the hooks of the APIs agree on with the collector and its BPF programs. Never renumber. */
#pragma once

/* In a name, this and hexadecimal digits up to the end stand for the code at that address. */
#define MARKER_CODE_SIGN " @code:"

/*
 * prctl(MARKER_ENQUEUE_OPTION, id) has the collector take the caller's stack, for the device span
 * with that cause. The kernel knows no such option, and refuses it.
 */
#define MARKER_ENQUEUE_OPTION 0x666c616d

enum marker_device_flag {
	MARKER_DEVICE_KERNEL = 1,
	MARKER_DEVICE_COPY = 2,
	/* Its driver does not use the DRM scheduler, so no job there can be the same work. */
	MARKER_DEVICE_UNSCHEDULED = 4,
	/* These have no times: it never ran, or the driver gave none. */
	MARKER_DEVICE_FAILED = 8,
	MARKER_DEVICE_UNTIMED = 16,
};
