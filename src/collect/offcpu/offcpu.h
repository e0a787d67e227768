/*
 * The `offcpu` type. The kernel sends each wait when it ends. Before a window is sealed it is
 * settled: the waits that are still open are listed, and charged up to its end.
 */
#pragma once

#include "collect/offcpu/charge.h"
#include "collect/offcpu/hooks.h"
#include "collect/offcpu/remote_stack.h"

struct offcpu {
	struct tracer *tracer;
	struct windows *windows;
	struct wait_hooks hooks;
	struct remote_reader reader;
	ARRAY(struct wait_record) arriving; /* by slot */
	struct map open_waits;              /* those that were listed, by thread and beginning */
	struct map fence_code;              /* kernel addresses: 2 in a wait for a fence, else 1 */
	int64_t since;                      /* monotonic; 0 while nothing is counted */
	int64_t settled, settling;          /* ends of windows */
	bool list_failed;
	uint64_t lost;
	struct error problem; /* why it is wanted and does not run */
};

/* Attaches, or takes a new frequency. A failure is also kept, for the status and for notes. */
int offcpu_start(struct offcpu *offcpu, const struct probes *probes,
                 const struct collect_options *options, struct error *err);
/* Call it for a window that follows a start or a change of options. */
void offcpu_count_from(struct offcpu *offcpu, int64_t time);
/* Settle first. The programs stay loaded if they are `still_wanted`. */
void offcpu_stop(struct offcpu *offcpu, bool still_wanted);
void offcpu_release(struct offcpu *offcpu);

/* Returns false if the record is of another source. */
bool offcpu_take_record(struct offcpu *offcpu, const struct record_header *header);
/* Call it before the open window closes. */
void offcpu_add_notes(struct offcpu *offcpu);

static inline bool offcpu_is_settled(const struct offcpu *offcpu, const struct window *window)
{
	return !offcpu->since || window->ends <= offcpu->settled;
}

/*
 * Settling takes two steps, and between them the ring must be read up to the present: a listed wait
 * that has not ended by then had the stack that was read. The first returns whether it is due.
 */
bool offcpu_begin_settling(struct offcpu *offcpu);
void offcpu_end_settling(struct offcpu *offcpu);
/*
 * Begins to settle the open window, which is about to close at `time` with none right after it.
 * To find a thread's task, its markers must still be read, and their spans need a window.
 */
void offcpu_list_waits(struct offcpu *offcpu, int64_t time);

void offcpu_describe(const struct offcpu *offcpu, struct source_status *status);
