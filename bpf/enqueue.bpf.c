// SPDX-License-Identifier: GPL-2.0-only
/*
 * Takes the stack of a thread that is about to enqueue work on a device. The markers library asks
 * for that with a prctl() that the kernel does not know. Unlike a uprobe, this needs no file and no
 * CAP_SYS_ADMIN, so it serves the daemon and every copy of the library in every container.
 */
#include "bpf/capture.bpf.h"
#include "src/markers/api_abi.h"

/* Which of the words of pt_regs hold a system call's first two arguments. */
#ifdef FOR_ARM64
#define SYS_PRCTL 167
#define FIRST_ARGUMENT 0
#define SECOND_ARGUMENT 1
#else
#define SYS_PRCTL 157
#define FIRST_ARGUMENT 14
#define SECOND_ARGUMENT 13
#endif

char LICENSE[] SEC("license") = "GPL";

/* A stack that is lost needs no count: its span will arrive without it. */
INLINE void send_stack(__u64 id)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = scope_current_pid(task);
	struct capture *capture;

	if (!pid)
		return;
	capture = capture_begin(task, pid, RECORD_ENQUEUE_STACK, TASK_SLOT);
	if (!capture)
		return;
	capture->record.period = id;
	capture_user_stack(capture, task, 1);
	(void)capture_send(capture);
}

/*
 * For task_prctl_unknown(option, arg2, ...), or before Linux 6.14 for sys_enter(registers, number).
 * One program serves both, since verifying the walker is what takes time.
 */
SEC("raw_tp")
int enqueuing(struct bpf_raw_tracepoint_args *context)
{
	__u64 option = context->args[0], id = context->args[1];
	const __u64 *registers = (const __u64 *)option;

	if (option != MARKER_ENQUEUE_OPTION &&
	    (id != SYS_PRCTL ||
	     bpf_probe_read_kernel(&option, sizeof(option), registers + FIRST_ARGUMENT) ||
	     bpf_probe_read_kernel(&id, sizeof(id), registers + SECOND_ARGUMENT)))
		return 0;
	if ((int)option == MARKER_ENQUEUE_OPTION)
		send_stack(id);
	return 0;
}
