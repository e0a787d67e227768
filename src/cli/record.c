#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/collect_options.h"
#include "cli/command.h"
#include "cli/database.h"
#include "cli/job.h"
#include "collect/collector.h"

/* The job is over, so there is time to wait for a large file's names. */
#define FINISH_PATIENCE_NS (2 * NS_PER_MINUTE)
#define MAX_WARNINGS 8

static const struct flag duration_flags[] = {
	{"duration", "DURATION",
         "with --pid or --cgroup, stop after this long (default: on Ctrl-C)", 0},
	{0},
};

struct recording {
	struct collect_options options;
	int64_t duration;
	struct job job;
	struct store *store;
	struct collector *collector;
	struct run run;
	int signals, target;
	int exit_status;
	struct interner warnings;
	struct error store_error;
};

static void recording_release(struct recording *r)
{
	collector_free(r->collector);
	store_close(r->store);
	job_release(&r->job);
	closep(&r->signals);
	closep(&r->target);
	interner_release(&r->warnings);
	buffer_release(&r->options.labels);
}

static int read_flags(struct recording *r, const struct arguments *args, struct error *err)
{
	bool has_job = args->job && args->job[0];

	if (arguments_collect(args, ORIGIN_RECORD, &r->options, err) < 0)
		return err->code;
	if (has_job + !!r->options.pid + !!r->options.cgroup != 1)
		return error_set(err, -EINVAL,
		                 "name one thing to record: -- COMMAND, --pid PID or --cgroup "
		                 "PATH; flamewell serve profiles the whole machine");
	if (has_job && arguments_has(args, "duration"))
		return error_set(err, -EINVAL,
		                 "a command is recorded to its end: drop --duration, or write -- "
		                 "timeout 10 COMMAND");
	r->run.whole_job = r->options.from_exec = has_job;
	return arguments_duration(args, "duration", NS_PER_MS, 365 * NS_PER_DAY, &r->duration, err)
	               ?: arguments_save(args, &r->run.save, err);
}

/* A full disk must not disturb the job, so a failure is reported when it ends. */
static int store_window(const struct batch *batch, void *context, struct error *err)
{
	struct recording *r = context;

	memcpy(r->run.id, batch->run, RUN_ID_SIZE);
	/* Windows that waited for names come out of order. */
	r->run.start = MIN(r->run.start ?: batch->start, batch->start);
	r->run.end = MAX(r->run.end, batch->end);
	ARRAY_FOREACH(note, batch->notes)
		if (interner_count(&r->warnings) <= MAX_WARNINGS && !note_is_advice(batch, note))
			(void)interner_add_text(&r->warnings, batch_text(batch, note->key.message));
	if (store_put(r->store, batch, err) < 0)
		r->store_error = *err;
	return 0;
}

static int catch_signals(struct recording *r, struct error *err)
{
	static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD};
	sigset_t set;

	(void)sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(caught); i++)
		(void)sigaddset(&set, caught[i]);
	(void)sigprocmask(SIG_BLOCK, &set, NULL);
	r->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (r->signals < 0)
		return error_set(err, system_error(), "cannot catch signals: %m");
	return collector_watch(r->collector, r->signals, err);
}

/* A terminal signals its whole foreground group, but of a hangup it tells only the session's
 * leader. */
static bool has_reached_job(const struct recording *r, const struct signalfd_siginfo *info)
{
	return info->ssi_code == SI_KERNEL && getpgid(r->job.pid) == getpgrp() &&
	       (info->ssi_signo != SIGHUP || getsid(0) != getpid());
}

/* Returns whether the recording is over. */
static bool handle_wakeup(struct recording *r)
{
	struct signalfd_siginfo info;

	if (read(r->signals, &info, sizeof(info)) != sizeof(info))
		return r->target >= 0;
	if (!r->run.whole_job)
		return info.ssi_signo != SIGCHLD;
	if (info.ssi_signo == SIGCHLD)
		return job_ended(&r->job, &r->exit_status);
	if (!has_reached_job(r, &info))
		(void)kill(r->job.pid, (int)info.ssi_signo);
	return false;
}

static int begin(struct recording *r, const struct arguments *args, struct error *err)
{
	if (r->run.whole_job) {
		if (job_prepare(&r->job, args->job, err) < 0)
			return err->code;
		r->options.pid = r->job.pid;
	} else if (r->options.pid) {
		r->target = (int)syscall(SYS_pidfd_open, r->options.pid, 0);
	}
	(void)signal(SIGXFSZ, SIG_IGN);
	if (collector_start(&r->options, store_window, r, &r->collector, err) < 0 ||
	    database_open_for_writing(args, &r->store, err) < 0 ||
	    store_check_save(r->store, &r->run.save, err) < 0 || catch_signals(r, err) < 0 ||
	    (r->target >= 0 && collector_watch(r->collector, r->target, err) < 0))
		return err->code;
	if (r->run.whole_job)
		return job_start(&r->job, &r->exit_status, err);
	if (!r->duration)
		log_info("recording until Ctrl-C%s",
		         r->options.pid ? ", or until the process ends" : "");
	return 0;
}

static int save_run(struct recording *r, struct error *err)
{
	int result = store_finish_run(r->store, &r->run, NULL, 0, err);
	struct error ignored;

	if (result == -EEXIST) {
		r->run.save.name = NULL;
		if (store_finish_run(r->store, &r->run, NULL, 0, &ignored) == 0)
			return error_set(err, result, "%s; the recording is kept as @last",
			                 err->message);
	}
	if (r->store_error.code)
		return error_set(err, -EIO, "part of the recording is lost: %s",
		                 r->store_error.message);
	return result;
}

static void print_summary(struct recording *r, const struct arguments *args)
{
	const struct collect_status *status = collector_status(r->collector);
	AUTO(buffer_release) struct buffer line = {0};

	for (uint32_t id = 1; id < interner_count(&r->warnings); id++)
		log_warning("%s", interner_text(&r->warnings, id));
	log_debug("settled=%" PRIu64 " settled_in_kernel=%" PRIu64 " bpf_bytes=%" PRIu64
	          " memory_bytes=%" PRIu64,
	          status->settled, status->settled_in_kernel, status->bpf_bytes,
	          status->memory_bytes);
	buffer_printf(&line, "%" PRIu64 " samples, ", status->samples);
	/* Rounded down, so that 100% means every one. */
	if (status->samples)
		buffer_printf(&line, "%g%% whole stacks, ",
		              floor(1000.0 * (double)status->whole / (double)status->samples) / 10);
	buffer_printf(&line, "%" PRIu64 " lost. Next: flamewell report", status->lost);
	database_put_flag(args, &line);
	log_info("%s --range @%s", buffer_text(&line), r->run.save.name ?: "last");
}

static int record(const struct arguments *args, bool *ret_interrupted, struct error *err)
{
	AUTO(recording_release)
	struct recording r = {
		.run.origin = ORIGIN_RECORD,
		.signals = -1,
		.target = -1,
	};
	int64_t deadline;
	int result;

	if (read_flags(&r, args, err) < 0 || begin(&r, args, err) < 0) {
		if (!r.exit_status)
			return err->code;
		log_error("%s", err->message);
		return r.exit_status;
	}
	deadline = r.duration ? monotonic_now() + r.duration : INT64_MAX;
	while ((result = collector_run(r.collector, deadline, err)) > 0 && !handle_wakeup(&r))
		;
	if (result < 0 || collector_finish(r.collector, FINISH_PATIENCE_NS, err) < 0 ||
	    save_run(&r, err) < 0)
		return err->code;
	print_summary(&r, args);
	*ret_interrupted = r.job.signal == SIGINT;
	return r.exit_status;
}

static int run(const struct arguments *args, struct error *err)
{
	bool interrupted = false;
	int status = record(args, &interrupted, err);
	sigset_t none;

	/* A shell goes on with its loop after Ctrl-C unless its child dies of it. */
	if (interrupted) {
		(void)signal(SIGINT, SIG_DFL);
		(void)sigemptyset(&none);
		(void)sigprocmask(SIG_SETMASK, &none, NULL);
		(void)raise(SIGINT);
	}
	return status;
}

const struct command record_command = {
	.name = "record",
	.summary = "Profile one job and its children",
	.usage = "(-- COMMAND... | --pid PID | --cgroup PATH)",
	.examples = "flamewell record -- make -j8\n"
		    "flamewell record --pid 4242 --duration 30s --save before\n",
	.flags = {collect_flags, duration_flags, save_flags, database_flags},
	.runs_job = true,
	.run = run,
};
