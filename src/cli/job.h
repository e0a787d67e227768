/* The command that `record` runs. It is forked first and held, so that none of it goes unseen. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/types.h>

#include "base/error.h"

#define STATUS_SIGNALLED 128

/* What `record` changes in itself, and each job must get as it was. */
struct job_heritage {
	sigset_t blocked;
	struct sigaction on_large_file;
	struct rlimit descriptors;
};

void job_heritage_save(struct job_heritage *ret);

struct job {
	pid_t pid;
	int link;   /* lets it go on, and brings back the reason if exec fails */
	int signal; /* that ended it, or 0 */
	const char *name;
	pthread_t timekeeper;
	bool has_timekeeper;
	int64_t began, ended; /* monotonic */
	int64_t cpu_ns;       /* with the children that it waited for */
};

int job_prepare(struct job *job, char **argv, const struct job_heritage *heritage,
                struct error *err);

/* Lets it exec. If that fails, `*ret_status` is what a shell would exit with. */
int job_start(struct job *job, int *ret_status, struct error *err);

/* Blocks SIGCHLD and the signals that a job should get in our place. Returns a signalfd. */
int job_catch_signals(struct error *err);
/* Sends one on, unless the job has got it too. */
void job_pass_signal(const struct job *job, const struct signalfd_siginfo *info);

/* Makes `ended` exact, however late job_ended() is called. Block the caught signals first. */
void job_keep_time(struct job *job);

/* Whether it has ended, and then its exit status as a shell reports it. */
bool job_ended(struct job *job, int *ret_status);

/* Waits for it; one that was never started just exits. */
void job_release(struct job *job);
