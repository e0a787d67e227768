/*
 * The processes that hold a GPU open. Nothing announces that, so descriptors are searched: a new
 * process's at once and then ever less often, an old one's once a minute and within a budget.
 */
#pragma once

#include "base/map.h"
#include "collect/counters/devices.h"

/* Ways to a GPU that pass the kernel's scheduler by. */
enum bypass {
	BYPASS_ROCM = 1,
	BYPASS_NVIDIA = 2,
};

struct holder {
	pid_t pid;
	char comm[PROCESS_NAME_SIZE];
	ARRAY(int) drm_fds;
	unsigned bypasses;
	int64_t listed, next_search, interval;
};

struct holders {
	bool (*is_wanted)(pid_t pid, void *context); /* NULL wants all */
	void *context;
	struct map by_pid;               /* every process */
	ARRAY(struct holder *) with_gpu; /* the wanted ones that hold a GPU, by pid */
	pid_t resume_at;
};

void holders_update(struct holders *holders, const char *root, int64_t now);
/* The process may be about to open a GPU: treat it as new. */
void holders_expect(struct holders *holders, pid_t pid);
void holders_release(struct holders *holders);

/* The GPU that a descriptor stands for now, or NULL. */
struct gpu_device *holder_device(const struct holder *holder, int fd, const char *root,
                                 const struct gpu_devices *devices);
