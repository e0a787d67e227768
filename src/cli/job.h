/* The command that `record` runs. It is forked first and held, so that none of it goes unseen. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct job {
	pid_t pid;
	int link;   /* lets it go on, and brings back the reason if exec fails */
	int signal; /* that ended it, or 0 */
	const char *name;
};

/* Call it before changing signal masks or limits, which the job would inherit. */
int job_prepare(struct job *job, char **argv, struct error *err);

/* Lets it exec. If that fails, `*ret_status` is what a shell would exit with. */
int job_start(struct job *job, int *ret_status, struct error *err);

/* Whether it has ended, and then its exit status as a shell reports it. */
bool job_ended(struct job *job, int *ret_status);

/* Waits for it; one that was never started just exits. */
void job_release(struct job *job);
