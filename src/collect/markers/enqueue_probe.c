#include "collect/markers/enqueue_probe.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/log.h"
#include "enqueue.skel.h"

static int load(struct enqueue_probe *probe, const struct probes *probes, struct error *err)
{
	struct bpf_object_open_opts options = {.sz = sizeof(options), .object_name = "enqueue"};
	size_t size;
	const void *bytes = enqueue_bpf__elf_bytes(&size);

	probe->object = bpf_object__open_mem(bytes, size, &options);
	if (!probe->object)
		return error_nomem(err);
	if (probes_share(probes, probe->object, err) < 0)
		return err->code;
	if (bpf_object__load(probe->object) < 0)
		return error_set(err, -ENOTSUP,
		                 "the kernel refused the program; FLAMEWELL_DEBUG=1 shows why");
	return 0;
}

/* The second costs every system call on the machine a little, so it serves old kernels only. */
static int attach(struct enqueue_probe *probe, struct error *err)
{
	int program = bpf_program__fd(bpf_object__find_program_by_name(probe->object, "enqueuing"));
	int link = bpf_raw_tracepoint_open("task_prctl_unknown", program);

	if (link == -ENOENT)
		link = bpf_raw_tracepoint_open("sys_enter", program);
	if (link < 0)
		return error_set(err, link, "cannot attach to sys_enter: %s", strerror(-link));
	probe->link = link;
	return 0;
}

void enqueue_probe_switch(struct enqueue_probe *probe, const struct probes *probes, bool is_on)
{
	struct error err;

	if (!is_on && probe->link)
		(void)close(TAKE(probe->link, 0));
	if (!is_on || probe->link || probe->has_failed)
		return;
	if ((!probe->object && load(probe, probes, &err) < 0) || attach(probe, &err) < 0) {
		probe->has_failed = true;
		log_warning("OpenCL's kernels will have no stacks: %s", err.message);
	}
}

void enqueue_probe_release(struct enqueue_probe *probe)
{
	enqueue_probe_switch(probe, NULL, false);
	bpf_object__close(TAKE_PTR(probe->object));
}
