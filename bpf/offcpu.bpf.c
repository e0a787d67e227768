// SPDX-License-Identifier: GPL-2.0-only
/*
 * Times every wait of every thread in scope. A stack costs far more than a switch, and does not
 * change while its thread waits, so it is taken when the wait has ended and its length is known.
 * Short waits beyond an allowance are summed for each thread, and the sum is sampled.
 */
#include "bpf/capture.bpf.h"
#include "bpf/offcpu_abi.h"

char LICENSE[] SEC("license") = "GPL";

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define MAX_CGROUP_LEVELS 64

/* A thread may have one short wait sent exactly in this many strides, and save up for a burst. */
#define STRIDES_PER_EXACT_WAIT 8
#define EXACT_BURST 1024
/* A CPU's stride doubles while it takes more than two stacks a stride, and halves when it calms. */
#define STACKS_PER_ROUND 256
#define MAX_STRIDE_NS 100000000ULL

struct kernfs_node {
	__u64 id;
} KERNEL_TYPE;

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
} KERNEL_TYPE;

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
} KERNEL_TYPE;

struct css_set {
	struct cgroup *dfl_cgrp;
} KERNEL_TYPE;

struct task_struct___scheduled {
	unsigned int __state; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
	unsigned int in_iowait : 1;
	unsigned int on_cpu;
	struct css_set *cgroups;
} KERNEL_TYPE;

struct bpf_iter_meta {
	struct seq_file *seq;
} KERNEL_TYPE;

struct bpf_iter__task { // NOLINT(bugprone-reserved-identifier)
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} KERNEL_TYPE;

/*
 * The summed time of short waits is cut into strides, each with one random point. The wait in which
 * a point falls is charged that whole stride: every stack gets its true time on average, whatever
 * the rhythm of the program, and the thread's total is off by less than a stride.
 */
struct wait_sum {
	__s64 to_point;
	__u32 stride, after_point;
};

struct thread_state {
	struct wait wait; /* `began` is 0 while the thread runs */
	__u64 listed; /* when the wait began that the collector has heard of, and must see end */
	__u64 allowance_spent_until;
	struct wait_sum sum;
};

struct cpu_state {
	struct wait_record ended; /* awaits its user stack if `is_due` */
	__u32 is_due, task, kernel_depth;
	__u32 doublings, stacks;
	__u64 round_began;
};

/* It is created only where no scheduler's lock is held, since allocating may wake a thread. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_state);
} wait_threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_state);
} wait_cpus SEC(".maps");

struct wait_settings settings;
struct wait_losses losses;

/* The collector runs one iterator at a time. */
static struct {
	struct sleeper_record record;
	__u64 frames[MAX_KERNEL_FRAMES + 1];
} sleeper;

INLINE struct cpu_state *this_cpu(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&wait_cpus, &key);
}

INLINE struct task_struct___scheduled *scheduled(struct task_struct *task)
{
	return (void *)task;
}

/* It is an int or a byte, by the kernel's version. */
INLINE int is_on_cpu(struct task_struct *task)
{
	// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign)
	return BPF_CORE_READ_BITFIELD(scheduled(task), on_cpu) != 0;
}

INLINE struct wait wait_from(struct task_struct *task, __u64 now, int is_preempted)
{
	__u32 state = scheduled(task)->__state;

	if (is_preempted || !state)
		return (struct wait){now, now, WAIT_CPU};
	/* libbpf's macro has no default case. */
	// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign)
	if (BPF_CORE_READ_BITFIELD(scheduled(task), in_iowait))
		return (struct wait){now, 0, WAIT_IO};
	if (state & TASK_STOPPED_OR_TRACED)
		return (struct wait){now, 0, WAIT_STOPPED};
	if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
		return (struct wait){now, 0, WAIT_UNINTERRUPTIBLE};
	return (struct wait){now, 0, WAIT_SLEEP};
}

INLINE __u64 stride_of(struct cpu_state *cpu, __u64 now)
{
	__u64 elapsed = now - cpu->round_began, round = STACKS_PER_ROUND * settings.stride / 2;
	__u64 stride = settings.stride << cpu->doublings % 32;

	if (cpu->stacks < STACKS_PER_ROUND && elapsed < 4 * round)
		return stride;
	if (elapsed > 8 * round)
		cpu->doublings = 0;
	else if (elapsed > 3 * round && cpu->doublings)
		cpu->doublings--;
	else if (elapsed < round && 2 * stride <= MAX_STRIDE_NS)
		cpu->doublings++;
	cpu->stacks = 0;
	cpu->round_began = now;
	return settings.stride << cpu->doublings % 32;
}

INLINE int spend_allowance(struct thread_state *thread, __u64 now, __u64 stride)
{
	__u64 spent = thread->allowance_spent_until > now ? thread->allowance_spent_until : now;

	spent += STRIDES_PER_EXACT_WAIT * stride;
	if (spent - now > settings.stride * STRIDES_PER_EXACT_WAIT * EXACT_BURST)
		return 0;
	thread->allowance_spent_until = spent;
	return 1;
}

/* Returns the time to charge to this wait, which is mostly 0. */
INLINE __u64 add_to_sum(struct wait_sum *sum, __u64 length, __u32 stride)
{
	__u64 weight = 0;

	sum->to_point -= (__s64)length;
	/* The wait is shorter than a stride: it can pass the old point and two new ones. */
	for (int i = 0; i < 3 && sum->to_point <= 0; i++) {
		__u32 point = (__u64)bpf_get_prandom_u32() * stride >> 32;

		weight += sum->stride;
		sum->to_point += sum->after_point + point;
		sum->stride = stride;
		sum->after_point = stride - point;
	}
	return weight;
}

/* If the wait is to be sent, it leaves that to resume(). */
INLINE void end_wait(struct thread_state *thread, struct task_struct *task, __u64 now)
{
	__u64 began = thread->wait.began, weight = 0, stride;
	struct cpu_state *cpu = this_cpu();
	__u32 slot = WAIT_SLOT;
	struct capture *capture;
	long bytes;

	if (!cpu || began < settings.attached || began >= now)
		return;
	stride = stride_of(cpu, now);
	if (now - began < stride && thread->listed != began &&
	    !spend_allowance(thread, now, stride)) {
		weight = add_to_sum(&thread->sum, now - began, stride);
		if (!weight)
			return;
	}
	capture = bpf_map_lookup_elem(&captures, &slot);
	if (!capture)
		return;
	if (cpu->is_due)
		__sync_fetch_and_add(&losses.waits, 1);
	/* Taken before it runs, the kernel's stack has no frames of ours, as in the iterator. */
	bytes = bpf_get_task_stack(task, capture->frames, MAX_KERNEL_FRAMES * sizeof(__u64), 0);
	cpu->kernel_depth = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
	cpu->ended = (struct wait_record){.wait = thread->wait,
	                                  .ended = now,
	                                  .weight = weight,
	                                  .was_listed = thread->listed == began};
	cpu->task = task->pid;
	cpu->is_due = 1;
	cpu->stacks++;
}

SEC("tp_btf/sched_switch")
int wait_switch(__u64 *arguments)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	struct thread_state *leaving = bpf_task_storage_get(&wait_threads, previous, NULL, 0);
	struct thread_state *arriving = bpf_task_storage_get(&wait_threads, next, NULL, 0);
	__u64 now = 0;

	/* Tested together, the two become an "or" of pointers, which older verifiers refuse. */
	if (leaving) {
		now = bpf_ktime_get_ns();
		leaving->wait = wait_from(previous, now, (__u8)arguments[0]);
	}
	if (arriving) {
		end_wait(arriving, next, now ?: bpf_ktime_get_ns());
		arriving->wait.began = 0;
	}
	return 0;
}

SEC("tp_btf/sched_wakeup")
int wait_wakeup(__u64 *arguments)
{
	struct thread_state *thread =
		bpf_task_storage_get(&wait_threads, (void *)arguments[0], NULL, 0);

	if (thread && thread->wait.began && !thread->wait.woken)
		thread->wait.woken = bpf_ktime_get_ns();
	return 0;
}

/* Returns 0, or non-zero if it is lost. */
INLINE long send_wait(struct cpu_state *cpu, struct task_struct *task, __u32 pid)
{
	struct capture *capture = capture_begin(task, pid, RECORD_WAIT_STACK, WAIT_SLOT);

	if (!capture)
		return -1;
	capture->record.kernel_depth = cpu->kernel_depth;
	cpu->ended.header = capture->record.header;
	cpu->ended.header.type = RECORD_WAIT;
	if (bpf_ringbuf_output(&ring, &cpu->ended, sizeof(cpu->ended), BPF_RB_NO_WAKEUP)) {
		capture->busy = 0;
		return -1;
	}
	capture_user_stack(capture, task, 1);
	return capture_send(capture);
}

/* Runs in the thread that has just got its CPU back, where its memory can be read. */
INLINE int resume(void)
{
	struct cpu_state *cpu = this_cpu();
	struct task_struct *task;
	__u32 pid;

	if (!cpu || !cpu->is_due)
		return 0;
	cpu->is_due = 0;
	task = bpf_get_current_task_btf();
	pid = scope_current_pid(task);
	if (cpu->task != (__u32)task->pid || (pid && send_wait(cpu, task, pid)))
		__sync_fetch_and_add(&losses.waits, 1);
	return 0;
}

SEC("raw_tp")
int wait_resume(void *context __attribute__((unused)))
{
	return resume();
}

SEC("kprobe")
int wait_resume_probe(void *context __attribute__((unused)))
{
	return resume();
}

INLINE struct thread_state *adopt(struct task_struct *task)
{
	struct thread_state *thread =
		bpf_task_storage_get(&wait_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!thread)
		__sync_fetch_and_add(&losses.threads, 1);
	return thread;
}

/* Any thread may be moved into a cgroup, so under that scope all are timed, and few are sent. */
SEC("tp_btf/sched_process_fork")
int wait_fork(__u64 *arguments)
{
	struct task_struct *child = (void *)arguments[1];
	struct thread_state *thread;

	if (config.scope == SCOPE_PIDS ? !scope_current_pid(bpf_get_current_task_btf())
	                               : !visible_tid(child))
		return 0;
	thread = adopt(child);
	if (thread)
		thread->wait = wait_from(child, bpf_ktime_get_ns(), 1);
	return 0;
}

INLINE int is_under_scope_cgroup(struct cgroup *cgroup)
{
	for (int level = 0; level < MAX_CGROUP_LEVELS && cgroup; level++) {
		if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup)
			return 1;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return 0;
}

/* Returns how many frames it added. */
INLINE __u64 describe_user_stack(struct task_struct *task, __u64 kernel_depth)
{
	struct sleeper_record *record = &sleeper.record;

	begin_user_walk(&record->walk, &record->stack, task);
	record->thread_pointer = thread_pointer(task);
	if (record->stack.end != WALK_32_BIT)
		return 0;
	sleeper.frames[kernel_depth] = record->walk.pc;
	return record->stack.user_depth = 1;
}

/* Takes on the threads that are not timed yet, and lists the waits that have not ended. */
SEC("iter/task")
int list_sleepers(struct bpf_iter__task *context)
{
	struct sleeper_record *record = &sleeper.record;
	struct task_struct *task = context->task;
	struct thread_state *thread;
	struct cgroup *cgroup;
	__u64 depth;
	long bytes;
	__u32 pid;

	if (!task || scheduled(task)->__state & TASK_DEAD)
		return 0;
	pid = visible_tid(task->group_leader);
	if (!pid || (config.scope == SCOPE_PIDS && !scope_has_pid(pid)) || !(thread = adopt(task)))
		return 0;
	if (is_on_cpu(task))
		return 0;
	if (thread->wait.began < settings.attached)
		thread->wait = wait_from(task, settings.unseen_since, 0);
	record->wait = thread->wait;
	cgroup = BPF_CORE_READ(scheduled(task), cgroups, dfl_cgrp);
	if (record->wait.began < settings.attached || record->wait.began >= settings.list_before ||
	    (config.scope == SCOPE_CGROUP && !is_under_scope_cgroup(cgroup)))
		return 0;
	thread->listed = record->wait.began;
	describe_task(&record->stack, task, pid);
	record->stack.cgroup = BPF_CORE_READ(cgroup, kn, id);
	bytes = bpf_get_task_stack(task, sleeper.frames, MAX_KERNEL_FRAMES * sizeof(__u64), 0);
	depth = at_most(bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0, MAX_KERNEL_FRAMES);
	record->stack.kernel_depth = depth;
	depth += describe_user_stack(task, depth);
	/* It may have ended as a short wait just before it was marked. */
	if (*(volatile __u64 *)&thread->wait.began == record->wait.began)
		bpf_seq_write(context->meta->seq, record, sizeof(*record) + depth * sizeof(__u64));
	return 0;
}
