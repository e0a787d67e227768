#include "cli/job.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/process.h"

enum {
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNALLED = 128
};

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

int job_prepare(struct job *job, char **argv, struct error *err)
{
	int ends[2];

	/* If our parent left it ignored, the job's status would be thrown away. */
	(void)signal(SIGCHLD, SIG_DFL);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_set(err, system_error(), "cannot start %s: %m", argv[0]);
	*job = (struct job){.pid = fork(), .link = ends[0], .name = argv[0]};
	if (job->pid == 0) {
		(void)close(ends[0]);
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

	if (send(job->link, "", 1, MSG_NOSIGNAL) < 0 ||
	    io_read_exactly(job->link, &reason, sizeof(reason)) < 0)
		return 0;
	*ret_status = reason == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
	return error_set(err, -ENOEXEC,
	                 "cannot run %s: %s; check its name, its permissions and $PATH", job->name,
	                 strerror(reason));
}

bool job_ended(struct job *job, int *ret_status)
{
	int status;

	if (waitpid(job->pid, &status, WNOHANG) != job->pid)
		return false;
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
	if (job->pid > 0)
		(void)process_wait(TAKE(job->pid, 0));
}
