/*
 * A recording's socket, to which the library sends its region. A descriptor in flight keeps the
 * region of a process that has ended, so nothing here is urgent and the socket is not watched.
 */
#pragma once

#include "collect/scope.h"

struct parcel {
	int link, fd; /* the second is -1 until it has come */
	pid_t pid;    /* by the kernel's word */
	uint64_t inode;
	int64_t arrived;
};

struct inbox {
	int socket; /* -1 for none */
	ARRAY(struct parcel) parcels;
};

/* Gives the job's processes the address, through our own environment. */
int inbox_open(int *ret_socket, struct error *err);

/* Turns away the senders outside the scope. */
void inbox_receive(struct inbox *inbox, const struct scope *scope, int64_t now);
/* These yield a descriptor for the caller to close, or -1. */
int inbox_take(struct inbox *inbox, pid_t pid, uint64_t inode);
int inbox_take_older(struct inbox *inbox, int64_t than, pid_t *ret_pid);

/* The socket stays open: it is the caller's. */
void inbox_release(struct inbox *inbox);
