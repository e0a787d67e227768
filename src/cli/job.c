#include "cli/job.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/process.h"

enum {
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127
};

void job_heritage_save(struct job_heritage *ret)
{
	(void)sigprocmask(SIG_BLOCK, NULL, &ret->blocked);
	(void)sigaction(SIGXFSZ, NULL, &ret->on_large_file);
	(void)getrlimit(RLIMIT_NOFILE, &ret->descriptors);
}

static void inherit(const struct job_heritage *heritage)
{
	(void)setrlimit(RLIMIT_NOFILE, &heritage->descriptors);
	(void)sigaction(SIGXFSZ, &heritage->on_large_file, NULL);
	(void)sigprocmask(SIG_SETMASK, &heritage->blocked, NULL);
}

static void exec_when_told(int link, char **argv)
{
	char go;
	int reason;

	if (io_read_exactly(link, &go, sizeof(go)) < 0)
		return;
	(void)execvp(argv[0], argv);
	reason = errno;
	(void)io_write_all(link, &reason, sizeof(reason));
}

int job_prepare(struct job *job, char **argv, const struct job_heritage *heritage,
                struct error *err)
{
	int ends[2];

	/* If our parent left it ignored, the job's status would be thrown away. */
	(void)signal(SIGCHLD, SIG_DFL);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_set(err, system_error(), "cannot start %s: %m", argv[0]);
	*job = (struct job){.pid = fork(), .link = ends[0], .name = argv[0]};
	if (job->pid == 0) {
		(void)close(ends[0]);
		inherit(heritage);
		exec_when_told(ends[1], argv);
		_exit(STATUS_NOT_FOUND);
	}
	if (job->pid < 0)
		error_format(err, system_error(), "cannot start %s: %m", argv[0]);
	(void)close(ends[1]);
	return job->pid < 0 ? err->code : 0;
}

int job_start(struct job *job, int *ret_status, struct error *err)
{
	int reason;

	job->began = monotonic_now();
	if (send(job->link, "", 1, MSG_NOSIGNAL) < 0 ||
	    io_read_exactly(job->link, &reason, sizeof(reason)) < 0)
		return 0;
	*ret_status = reason == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
	return error_set(err, -ENOEXEC,
	                 "cannot run %s: %s; check its name, its permissions and $PATH", job->name,
	                 strerror(reason));
}

int job_catch_signals(struct error *err)
{
	static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD};
	sigset_t set;
	int fd;

	(void)sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(caught); i++)
		(void)sigaddset(&set, caught[i]);
	(void)sigprocmask(SIG_BLOCK, &set, NULL);
	fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return fd < 0 ? error_set(err, system_error(), "cannot catch signals: %m") : fd;
}

/* A terminal signals its whole foreground group, but of a hangup it tells only the session's
 * leader. */
void job_pass_signal(const struct job *job, const struct signalfd_siginfo *info)
{
	bool has_reached_job = info->ssi_code == SI_KERNEL && getpgid(job->pid) == getpgrp() &&
	                       (info->ssi_signo != SIGHUP || getsid(0) != getpid());

	if (!has_reached_job)
		(void)kill(job->pid, (int)info->ssi_signo);
}

/* It leaves the job to be reaped. */
static bool has_exited(const struct job *job, int flags)
{
	siginfo_t info = {0};

	return waitid(P_PID, job->pid, &info, WEXITED | WNOWAIT | flags) == 0 && info.si_pid;
}

static void *note_end(void *context)
{
	struct job *job = context;

	(void)has_exited(job, 0);
	job->ended = monotonic_now();
	return NULL;
}

void job_keep_time(struct job *job)
{
	job->has_timekeeper = pthread_create(&job->timekeeper, NULL, note_end, job) == 0;
}

static void await_timekeeper(struct job *job)
{
	if (TAKE(job->has_timekeeper, false))
		(void)pthread_join(job->timekeeper, NULL);
}

static int64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_usec * NS_PER_US;
}

bool job_ended(struct job *job, int *ret_status)
{
	struct rusage usage;
	int status;

	if (!has_exited(job, WNOHANG))
		return false;
	await_timekeeper(job);
	if (wait4(job->pid, &status, 0, &usage) != job->pid)
		return false;
	job->ended = job->ended ?: monotonic_now();
	job->cpu_ns = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
	job->pid = 0;
	job->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	*ret_status =
		WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
	return true;
}

void job_release(struct job *job)
{
	if (job->name)
		closep(&job->link);
	await_timekeeper(job);
	if (job->pid > 0)
		(void)process_wait(TAKE(job->pid, 0));
}
