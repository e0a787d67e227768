/* The collector's side of GPU counters: it puts the worker's readings and notes into windows. */
#pragma once

#include "collect/counters/bypass.h"
#include "collect/counters/worker.h"

/* A zeroed one is ready. On a host with no GPU it starts no thread and looks at no process. */
struct gpu_counters {
	struct meter_worker *worker;
	int64_t next_find;
	bool knows_old_processes;
	struct bypass_users users;
};

/* Call it about once a second, and not before privileges have been dropped. */
void gpu_counters_tick(struct gpu_counters *counters, const struct processes *processes,
                       int64_t now);

/* Call it after processes_handle(). */
void gpu_counters_handle(struct gpu_counters *counters, const struct processes *processes,
                         const struct process_event *event);

/* Fills a window that is about to close at `time`. */
void gpu_counters_flush(struct gpu_counters *counters, const struct processes *processes,
                        struct window *window, int64_t time);

void gpu_counters_status(const struct gpu_counters *counters, struct source_status *ret);
/* They are found again, with the labels that they have then. */
void gpu_counters_forget_users(struct gpu_counters *counters);
/* Lets go of the drivers. The next tick starts afresh. */
void gpu_counters_release(struct gpu_counters *counters);
