// SPDX-License-Identifier: GPL-2.0-only
/*
 * Samples each step by which a task makes its own resident set grow: a page, a huge page, the pages
 * around a fault, or those that mmap populates. The tracepoint does not tell the step's size, so it
 * is taken from the kernel's counters. Each is a total, and on each CPU a share that is folded into
 * the total when it reaches `fold_pages`.
 */
#include "bpf/sampling.bpf.h"

char LICENSE[] SEC("license") = "GPL";

#define MAX_SPACES 8192
#define MAX_SHARES 32768
/* Before Linux 6.2 a task adds its small pages to the total in lumps, which are smaller than this.
 */
#define HUGE_STEP_PAGES 256

enum counter {
	FILE_PAGES,
	ANONYMOUS_PAGES,
	SWAP_ENTRIES,
	SHARED_PAGES,
	COUNTERS
};

struct percpu_counter {
	__s64 count;
	__s32 *counters;
} KERNEL_TYPE;

struct mm_struct___shares {
	struct {
		int counter;
	} mm_users;
	struct percpu_counter rss_stat[COUNTERS];
} KERNEL_TYPE;

struct bpf_array {
	void *pptrs[1];
} KERNEL_TYPE;

struct space {
	__u64 noticed; /* when; it tells this space from an earlier one at the same address */
	__u64 is_old;  /* its shares were not seen to start at 0 */
	__s64 totals[COUNTERS];
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_SPACES);
	__type(key, __u64);
	__type(value, struct space);
} spaces SEC(".maps");

struct share_key {
	__u64 mm, noticed;
	__u32 cpu, counter;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_SHARES);
	__type(key, struct share_key);
	__type(value, __s32);
} shares SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} cpu_offset SEC(".maps");

INLINE int has_shares(void)
{
	return bpf_core_field_exists(((struct mm_struct___shares *)0)->rss_stat[0].counters);
}

/* Not inlined, or the compiler lifts an offset that a kernel lacks out of the test for it. */
static __attribute__((noinline)) struct percpu_counter *counter_of(__u64 mm, __u32 counter)
{
	return (void *)(mm + bpf_core_field_offset(((struct mm_struct___shares *)0)->rss_stat) +
	                (__u64)counter * bpf_core_type_size(struct percpu_counter));
}

struct mm_rss_stat {
	struct {
		__s64 counter;
	} count[COUNTERS];
} KERNEL_TYPE;

struct mm_struct___totals {
	struct mm_rss_stat rss_stat;
} KERNEL_TYPE;

static __attribute__((noinline)) __s64 total_of(__u64 mm, __u32 counter)
{
	struct percpu_counter *shared_out;
	__s64 total = 0;

	if (has_shares()) {
		shared_out = counter_of(mm, counter);
		return BPF_CORE_READ(shared_out, count);
	}
	if (bpf_core_type_exists(struct mm_rss_stat))
		bpf_probe_read_kernel(
			&total, sizeof(total),
			(void *)(mm +
		                 bpf_core_field_offset(((struct mm_struct___totals *)0)->rss_stat) +
		                 counter * sizeof(total)));
	return total;
}

/* What this CPU adds to a per-CPU address. A map of our own shows it, with no kernel symbol. */
INLINE __u64 this_cpu_offset(void)
{
	__u64 *offset = bpf_map_lookup_elem(&cpu_offset, &(__u32){0});
	volatile __u64 *stored = offset;
	struct bpf_array *array;

	if (!offset)
		return 0;
	if (!*stored) {
		/* Through the map, a pointer becomes a number. */
		*stored = (__u64)&cpu_offset;
		array = (struct bpf_array *)*stored;
		*stored = (__u64)offset;
		*stored -= (__u64)BPF_CORE_READ(array, pptrs[0]);
	}
	return *stored;
}

/* A space that is not the task's own is one that it builds, in fork or exec. */
INLINE struct space *notice(__u64 mm, int is_own)
{
	struct space space = {.noticed = bpf_ktime_get_ns(), .is_old = is_own};

	for (__u32 counter = 0; counter < COUNTERS; counter++)
		space.totals[counter] = total_of(mm, counter);
	bpf_map_update_elem(&spaces, &mm, &space, BPF_ANY);
	return bpf_map_lookup_elem(&spaces, &mm);
}

INLINE __s64 take_fold(struct space *space, __u64 mm, __u32 counter)
{
	__s64 total = total_of(mm, counter);
	__s64 *known = &space->totals[counter % COUNTERS], fold = total - *known;

	*known = total;
	return fold;
}

INLINE __s64 step_in_shares(struct space *space, __u64 mm, __u32 counter)
{
	struct share_key key = {mm, space->noticed, bpf_get_smp_processor_id(), counter};
	struct percpu_counter *kernels = counter_of(mm, counter);
	__s32 share = 0, before = 0, *known = bpf_map_lookup_elem(&shares, &key);
	__u32 fold_pages = state.fold_pages;
	__s64 fold;

	bpf_probe_read_kernel(&share, sizeof(share),
	                      (char *)BPF_CORE_READ(kernels, counters) + this_cpu_offset());
	if (known) {
		before = *known;
		*known = share;
	} else {
		bpf_map_update_elem(&shares, &key, &share, BPF_ANY);
	}
	if (share)
		return known || !space->is_old ? share - before : 0;
	fold = take_fold(space, mm, counter);
	/* When CPUs fold at the same moment, one sees all their folds and the others none. */
	if (before + 1 == (__s32)fold_pages && fold >= 0 && (__u64)fold % fold_pages == 0)
		return 1;
	return fold - before;
}

/* Others change a space too, when they reclaim its pages, so every step of a known one is read. */
INLINE __s64 measure_step(__u64 mm, __u32 counter, int is_own, int in_scope)
{
	struct space *space = bpf_map_lookup_elem(&spaces, &mm);
	struct mm_struct___shares *kernels = (void *)mm;
	__s64 step;

	if (!is_own && (space || in_scope) && !BPF_CORE_READ(kernels, mm_users.counter)) {
		bpf_map_delete_elem(&spaces, &mm);
		return 0;
	}
	if (!space || space->noticed < state.attached)
		space = in_scope ? notice(mm, is_own) : NULL;
	if (!space)
		return 0;
	if (has_shares())
		return step_in_shares(space, mm, counter);
	step = take_fold(space, mm, counter);
	return counter == ANONYMOUS_PAGES && step >= HUGE_STEP_PAGES ? step : 0;
}

SEC("raw_tp/rss_stat")
int sample_growth(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 mm = context->args[0], weight;
	__u32 counter = context->args[1], pid, stream;
	int is_own = mm == (__u64)task->mm;
	__s64 step;

	if (counter == SWAP_ENTRIES || counter >= COUNTERS)
		return 0;
	pid = scope_current_pid(task);
	step = measure_step(mm, counter, is_own, pid != 0);
	if (step <= 0 || !pid || !is_own)
		return 0;
	stream = counter == SHARED_PAGES ? STREAM_SHARED_PAGES : STREAM_FILE_PAGES + counter;
	weight = thinned_weight(stream, step);
	if (weight)
		send_weighed(context, (struct weighed_sample){.task = task,
		                                              .pid = pid,
		                                              .stream = stream,
		                                              .slot = TASK_SLOT,
		                                              .weight = weight,
		                                              .can_read = 1});
	return 0;
}
