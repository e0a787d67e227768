/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's structs, cut down to the fields that we read. libbpf finds their real offsets. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/table.h"

#define KERNEL_TYPE __attribute__((preserve_access_index))

#define PF_EXITING 0x00000004
#define PF_IO_WORKER 0x00000010
#define PF_KTHREAD 0x00200000
#define INITIAL_PID_NAMESPACE 0xeffffffcU

/* pt_regs is ABI, so it needs no relocation. Portable code uses only `ip` and `sp`. */
#ifdef FOR_ARM64
struct pt_regs {
	__u64 x[31];
	__u64 sp, ip, pstate;
};

struct thread_struct {
	struct {
		unsigned long tp_value;
	} KERNEL_TYPE uw;
} KERNEL_TYPE;
#else
struct pt_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip;
	__u16 cs, padding[3];
	__u64 flags, sp, ss;
};

struct thread_struct {
	unsigned long fsbase;
} KERNEL_TYPE;
#endif

struct bpf_perf_event_data {
	struct pt_regs regs;
	__u64 sample_period;
};

struct ns_common {
	unsigned int inum;
} KERNEL_TYPE;

struct pid_namespace {
	struct ns_common ns;
} KERNEL_TYPE;

struct upid {
	int nr;
	struct pid_namespace *ns;
} KERNEL_TYPE;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} KERNEL_TYPE;

struct mm_struct {
	unsigned long start_stack;
} KERNEL_TYPE;

struct uprobe_task {
	unsigned long vaddr, xol_vaddr;
} KERNEL_TYPE;

struct task_struct {
	unsigned int flags;
	unsigned int in_execve : 1;
	int pid;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	__u64 start_time;
	__u64 self_exec_id;
	int *clear_child_tid;
	char comm[16];
	struct uprobe_task *utask;
	struct thread_struct thread;
} KERNEL_TYPE;
