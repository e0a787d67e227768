/* The BPF program that takes the stack of each enqueue. It is loaded when it is first wanted. */
#pragma once

#include "collect/probes.h"

/* A zeroed one is not loaded. */
struct enqueue_probe {
	struct bpf_object *object;
	int link;          /* or 0 */
	int64_t wanted_at; /* monotonic: when a program last reported work on a device */
	bool has_failed;
};

/* Attaches or detaches it. If it cannot be attached, it says so once and work has no stacks. */
void enqueue_probe_switch(struct enqueue_probe *probe, const struct probes *probes, bool is_on);
void enqueue_probe_release(struct enqueue_probe *probe);
