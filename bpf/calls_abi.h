/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What the uprobes of --trace and the collector share. */
#pragma once

#include "bpf/abi.h"

#define MAX_CALL_SITES 32768
#define KERNEL_NAME_BYTES 1024
/* The cookie of probes at return addresses. Any other is a file's number. */
#define LANDING_COOKIE 0

enum site_role {
	SITE_ENTRY = 1,
	SITE_RETURN = 2,
	SITE_RESTART = 4, /* a jump back to the entry, which is then no new call */
	SITE_GO = 8,      /* its stack may move, and change threads */
};

/* Which arguments mean what. They count from 1; 0 is none. */
struct call_arguments {
	__u8 bytes;
	__u8 times;    /* `bytes` is multiplied by it */
	__u8 mpi_type; /* `bytes` is an int that counts these */
	__u8 kernel;   /* the handle that is launched or, with `name`, named */
	__u8 made;     /* points to where the call puts the handle that `name` names */
	__u8 name;
	__u8 name_field; /* if not 0, `name` is a struct with the string at this offset */
	__u8 unused;
};

struct call_site {
	__u32 roles, function;
	struct call_arguments arguments;
	__u64 stack_debt_until;
};

INLINE __u64 call_site_key(__u64 file, __u64 offset)
{
	return file << 48 | offset;
}

struct call_record {
	struct record_header header;
	__u32 roles, function;
	__u32 pid, tid;
	__u64 goroutine; /* or 0 */
	__s64 position;  /* of the frame in its stack; a callee's is lower */
	__u64 return_address;
	__u64 drops; /* of all records so far */
	/* The rest comes only with SITE_ENTRY. */
	__u64 bytes, kernel;
	struct stack_record caller; /* has no frames; a RECORD_CALL_STACK may have come before */
};

struct kernel_name_record {
	struct record_header header;
	__u64 pid, handle;
	char name[KERNEL_NAME_BYTES];
};

/* A call that is to give a kernel's handle a name. */
struct naming {
	__s64 position;
	__u64 return_address, function, name_at, handle_at;
	struct kernel_name_record record;
};
