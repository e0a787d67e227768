/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What the reader of CPython's frames and the collector share. */
#pragma once

#include "bpf/abi.h"

#define PYTHON_MAX_FRAMES 1024
#define PYTHON_MAX_PROCESSES 8192
#define PYTHON_MAX_TEXT_BYTES 2048
#define PYTHON_MAX_LINES_BYTES 8192
/* A code object is sent anew in each period, so the collector can forget those of older ones. */
#define PYTHON_PERIOD(time) ((time) >> 36) /* 69 s */

/* Offsets in CPython's structs. */
struct python_layout {
	__u16 minor;
	__u16 main_interpreter;                        /* _PyRuntimeState */
	__u16 first_thread;                            /* PyInterpreterState */
	__u16 next_thread, thread_id, thread_frame;    /* PyThreadState */
	__u16 call_frame, outer_call;                  /* _PyCFrame, in 3.11 and 3.12 */
	__u16 caller, code, instruction, owner;        /* a frame */
	__u16 name, file, lines, first_line, bytecode; /* PyCodeObject */
	__u16 ascii_text, wide_text;                   /* str */
};

struct python_process {
	__u64 runtime;               /* the address of _PyRuntime */
	__u64 code_start, code_size; /* the interpreter's own machine code */
	struct python_layout layout;
};

struct python_frame {
	__u64 code; /* the key of a python_code_record that was sent before */
	/* For an entry frame from 3.11 on: an address within its native frame, cut to 32 bits. */
	__u32 anchor;
	__u32 is_entry; /* native code called it: it is the outermost of one call of the eval loop
	                 */
};

struct python_stack_record {
	struct record_header header;
	__u16 depth, end;
	__s32 instruction; /* the innermost frame's, in bytes from the start of its bytecode */
	struct python_frame frames[PYTHON_MAX_FRAMES]; /* only `depth` are sent, leaf first */
};

enum python_part {
	PYTHON_NAME,
	PYTHON_FILE,
	PYTHON_LINES,
	PYTHON_PART_COUNT
};

struct python_code_record {
	struct record_header header;
	__u64 key;
	__u32 minor, first_line;
	struct {
		__u16 size, width; /* in bytes: of the whole, and of a character */
	} parts[PYTHON_PART_COUNT];
	/* The parts, one after another. No more than they take is sent. */
	__u8 bytes[2 * PYTHON_MAX_TEXT_BYTES + PYTHON_MAX_LINES_BYTES];
};
