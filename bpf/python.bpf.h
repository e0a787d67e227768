/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads the current thread's Python frames. Code objects are freed and their addresses reused, and
 * a process may be gone before its sample is read, so names travel through the ring too: once for
 * each key, which mixes the process, the object's address and the start of its contents.
 * The functions that are not inlined are verified once each, and so take a slot, not a pointer.
 */
#pragma once

#include "bpf/python_abi.h"
#include "bpf/ring.bpf.h"
#include "bpf/walk.bpf.h"

#define PYTHON_MAX_THREADS 8192
#define PYTHON_MEMO_BITS 15
#define PYTHON_BLOCK_BYTES 256
#define PYTHON_OBJECT_BYTES 136 /* the longest header, and the contents that go into a key */
#define PYTHON_KEYED_WORDS 8
#define PYTHON_FRAME_WORDS 9 /* the header of a frame, from 3.11 on */
#define PYTHON_WINDOW_BYTES 2048

/* These are the same in all versions. */
enum {
	OBJECT_TYPE = 8,
	OBJECT_LENGTH = 16,
	BYTES_CONTENTS = 32,
	STRING_STATE = 32,
	STRING_IS_COMPACT = 1 << 5,
	STRING_IS_ASCII = 1 << 6,
	FRAME_OWNED_BY_C_STACK = 3,
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, PYTHON_MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct python_process);
} pythons SEC(".maps");

/* The keys of the code objects that were sent, and the threads' states. Clashes only cost time. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << PYTHON_MEMO_BITS);
	__type(key, __u32);
	__type(value, __u64);
} python_memo SEC(".maps");

struct python_reader {
	struct python_process process;
	__u64 incarnation, thread_id;
	__u64 thread, frame;   /* the next to be read */
	__u64 call, call_ends; /* a _PyCFrame, and the first frame that is not its own */
	__u64 is_in_doubt;     /* the innermost call may be half linked */
	__u64 code, key;       /* of the frame that was read last */
	struct {
		__u64 address, type, contents, size, width, key;
	} parts[PYTHON_PART_COUNT];
	__u64 block[PYTHON_BLOCK_BYTES / 8];
	__u64 window_start, window_end, window[PYTHON_WINDOW_BYTES / 8 + PYTHON_FRAME_WORDS];
	struct python_stack_record stack;
	struct python_code_record code_record;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SLOTS_PER_CPU);
	__type(key, __u32);
	__type(value, struct python_reader);
} python_readers SEC(".maps");

/* Keeps the compiler from checking one copy of a number and using another. */
INLINE __u64 at_most(__u64 number, __u64 limit)
{
	asm volatile("" : "+r"(number));
	if (number > limit)
		number = limit;
	asm volatile("" : "+r"(number));
	return number;
}

INLINE long python_read(struct python_reader *reader, __u64 address, __u64 size)
{
	return bpf_probe_read_user(reader->block, size % PYTHON_BLOCK_BYTES, (void *)address);
}

INLINE __u64 python_word(const struct python_reader *reader, __u64 offset)
{
	return reader->block[offset % PYTHON_BLOCK_BYTES / 8];
}

INLINE __u64 python_field(const struct python_reader *reader, __u64 offset)
{
	return python_word(reader, offset) >> offset % 8 * 8;
}

/* 0 if it cannot be read. */
INLINE __u64 python_pointer(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

INLINE __u64 python_mix(__u64 key, __u64 word)
{
	key = (key ^ word) * GOLDEN_RATIO;
	return key ^ key >> 32;
}

INLINE __u64 *python_memo_at(__u64 key)
{
	__u32 index = key >> (64 - PYTHON_MEMO_BITS);

	return bpf_map_lookup_elem(&python_memo, &index);
}

/* Locates the contents of a str or bytes object, and makes a key of their start. */
__attribute__((noinline)) int python_read_part(__u32 slot, __u64 part, __u64 address)
{
	struct python_reader *reader = bpf_map_lookup_elem(&python_readers, &slot);
	__u64 header = BYTES_CONTENTS, width = 1, size, state, key;

	if (!reader || part >= PYTHON_PART_COUNT)
		return -1;
	/* A caller is often in the same file, and each read costs more than all else. */
	if (reader->stack.depth && address == reader->parts[part].address)
		return 0;
	/* A short object may lie at the very end of the memory that can be read. */
	if (python_read(reader, address, PYTHON_OBJECT_BYTES) &&
	    python_read(reader, address, -address % STACK_PAGE_BYTES))
		return -1;
	if (part != PYTHON_LINES) {
		state = python_word(reader, STRING_STATE);
		if (!(state & STRING_IS_COMPACT))
			return -1;
		header = state & STRING_IS_ASCII ? reader->process.layout.ascii_text
		                                 : reader->process.layout.wide_text;
		width = state >> 2 & 7;
	}
	size = python_word(reader, OBJECT_LENGTH) * width;
	reader->parts[part].address = address;
	reader->parts[part].type = python_word(reader, OBJECT_TYPE);
	reader->parts[part].contents = address + header;
	reader->parts[part].size = size;
	reader->parts[part].width = width;
	key = python_mix(python_mix(0, address), size);
	for (__u64 at = 0; at < PYTHON_KEYED_WORDS * 8ULL; at += 8) {
		__u64 word = python_word(reader, header + at);

		if (size - at <= 8) {
			key = python_mix(key, size ? word << (at - size) % 8 * 8 : 0);
			break;
		}
		key = python_mix(key, word);
	}
	reader->parts[part].key = key;
	return 0;
}

INLINE long python_copy_part(struct python_reader *reader, __u32 part, __u64 *at, __u64 limit)
{
	__u64 size = at_most(reader->parts[part].size, limit);
	__u8 *to = reader->code_record.bytes + *at;

	reader->code_record.parts[part].size = size;
	reader->code_record.parts[part].width = reader->parts[part].width;
	*at += size;
	return bpf_probe_read_user(to, size, (void *)reader->parts[part].contents);
}

/* Returns WALK_ON, or why it was not sent. */
__attribute__((noinline)) int python_send_code(__u32 slot)
{
	struct python_reader *reader = bpf_map_lookup_elem(&python_readers, &slot);
	struct python_code_record *record;
	__u64 size = 0;

	if (!reader)
		return WALK_PYTHON_UNREADABLE;
	record = &reader->code_record;
	record->header = reader->stack.header;
	record->header.type = RECORD_PYTHON_CODE;
	record->key = reader->key;
	record->minor = reader->process.layout.minor;
	if (python_copy_part(reader, PYTHON_NAME, &size, PYTHON_MAX_TEXT_BYTES) ||
	    python_copy_part(reader, PYTHON_FILE, &size, PYTHON_MAX_TEXT_BYTES))
		return WALK_PYTHON_UNREADABLE;
	/* A read that fails leaves zeroes, in which no line is found. */
	python_copy_part(reader, PYTHON_LINES, &size, PYTHON_MAX_LINES_BYTES);
	if (ring_is_nearly_full() ||
	    bpf_ringbuf_output(&ring, record, __builtin_offsetof(typeof(*record), bytes) + size,
	                       BPF_RB_NO_WAKEUP))
		return WALK_RING_FULL;
	return WALK_ON;
}

/* Sets `key`, and sees to it that the collector knows it. Returns WALK_ON, or why it could not. */
__attribute__((noinline)) int python_read_code(__u32 slot, __u64 code)
{
	struct python_reader *reader = bpf_map_lookup_elem(&python_readers, &slot);
	const struct python_layout *layout;
	__u64 name, file, lines, mark, *sent;
	int end;

	if (!reader)
		return WALK_PYTHON_UNREADABLE;
	layout = &reader->process.layout;
	if (python_read(reader, code, layout->lines + 8))
		return WALK_PYTHON_UNREADABLE;
	name = python_word(reader, layout->name);
	file = python_word(reader, layout->file);
	lines = python_word(reader, layout->lines);
	reader->code_record.first_line = python_field(reader, layout->first_line);
	reader->key =
		python_mix(python_mix(reader->incarnation, code), reader->code_record.first_line);
	if (python_read_part(slot, PYTHON_NAME, name) ||
	    python_read_part(slot, PYTHON_FILE, file) ||
	    (!reader->stack.depth && python_read_part(slot, PYTHON_LINES, lines)) ||
	    reader->parts[PYTHON_NAME].type != reader->parts[PYTHON_FILE].type)
		return WALK_PYTHON_UNREADABLE;
	/* Only the innermost frame has a line. */
	if (reader->stack.depth)
		reader->parts[PYTHON_LINES].size = reader->parts[PYTHON_LINES].key = 0;
	for (int part = 0; part < PYTHON_PART_COUNT; part++)
		reader->key = python_mix(reader->key, reader->parts[part].key);
	reader->code = code;
	mark = reader->key + PYTHON_PERIOD(reader->stack.header.time);
	sent = python_memo_at(reader->key);
	if (!sent || *sent == mark)
		return WALK_ON;
	end = python_send_code(slot);
	if (end == WALK_ON)
		*sent = mark;
	return end;
}

/* In 3.11 and 3.12 each call of the eval loop keeps a _PyCFrame on the native stack. */
INLINE void python_enter_call(struct python_reader *reader, __u64 call)
{
	const struct python_layout *layout = &reader->process.layout;

	reader->call = call;
	reader->call_ends =
		python_pointer(python_pointer(call + layout->outer_call) + layout->call_frame);
}

/* From 3.11 on a caller's frame mostly lies just below its callee's, so one read serves many. */
__attribute__((noinline)) int python_read_frame_header(__u32 slot, __u64 address)
{
	struct python_reader *reader = bpf_map_lookup_elem(&python_readers, &slot);
	__u64 end = address + PYTHON_FRAME_WORDS * 8ULL, first;

	if (!reader)
		return -1;
	if (reader->process.layout.minor < 11 || address % 8)
		return python_read(reader, address, reader->process.layout.instruction + 16);
	if (address < reader->window_start || end > reader->window_end) {
		/* A read that fails is slow, so it does not reach into the page below. */
		__u64 size =
			at_most(address % STACK_PAGE_BYTES + (end - address), PYTHON_WINDOW_BYTES);

		reader->window_end = 0;
		if (bpf_probe_read_user(reader->window, size, (void *)(end - size)))
			return -1;
		reader->window_start = end - size;
		reader->window_end = end;
	}
	first = (address - reader->window_start) % PYTHON_WINDOW_BYTES / 8;
	for (int i = 0; i < PYTHON_FRAME_WORDS; i++)
		reader->block[i] = reader->window[first + i];
	return 0;
}

/* Returns WALK_ON, or why there is no more to read. */
__attribute__((noinline)) int python_read_frame(__u32 slot)
{
	struct python_reader *reader = bpf_map_lookup_elem(&python_readers, &slot);
	const struct python_layout *layout;
	struct python_frame *frame;
	__u64 address, code, depth;
	int end;

	if (!reader || !reader->frame)
		return WALK_WHOLE;
	layout = &reader->process.layout;
	address = reader->frame;
	depth = reader->stack.depth;
	if (python_read_frame_header(slot, address))
		return WALK_PYTHON_UNREADABLE;
	reader->frame = python_word(reader, layout->caller);
	if (reader->frame == address)
		return WALK_PYTHON_UNREADABLE;
	/* From 3.12 on, each call of the eval loop links a dummy frame on the native stack. */
	if (layout->minor >= 12 &&
	    (__u8)python_field(reader, layout->owner) == FRAME_OWNED_BY_C_STACK) {
		if (reader->is_in_doubt && reader->frame != reader->call_ends)
			return WALK_PYTHON_UNREADABLE;
		reader->is_in_doubt = 0;
		frame = &reader->stack.frames[(depth - 1) % PYTHON_MAX_FRAMES];
		if (!frame->is_entry)
			*frame = (struct python_frame){frame->code, address, 1};
		return WALK_ON;
	}
	if (depth >= PYTHON_MAX_FRAMES)
		return WALK_TOO_DEEP;
	code = python_word(reader, layout->code);
	if (!depth)
		reader->stack.instruction =
			(__s32)(python_word(reader, layout->instruction) -
		                (layout->minor >= 11 ? code + layout->bytecode : 0));
	end = depth && code == reader->code ? WALK_ON : python_read_code(slot, code);
	if (end != WALK_ON)
		return end;
	frame = &reader->stack.frames[depth % PYTHON_MAX_FRAMES];
	*frame = (struct python_frame){.code = reader->key, .is_entry = layout->minor < 11};
	reader->stack.depth = depth + 1;
	if (layout->minor == 11 && reader->frame == reader->call_ends) {
		*frame = (struct python_frame){reader->key, reader->call, 1};
		reader->is_in_doubt = 0;
		python_enter_call(reader, python_pointer(reader->call + layout->outer_call));
	}
	return WALK_ON;
}

/*
 * The eval loop links its _PyCFrame before it fills it in, so the innermost may lead anywhere. If
 * that did not end at the caller's frame, the reading starts over from there.
 */
__attribute__((noinline)) int python_recover(__u32 slot, int end, int in_kernel)
{
	struct python_reader *reader = bpf_map_lookup_elem(&python_readers, &slot);

	if (!reader || !reader->is_in_doubt || !reader->call_ends ||
	    (end != WALK_WHOLE && end != WALK_PYTHON_UNREADABLE))
		return end;
	reader->is_in_doubt = 0;
	reader->stack.depth = 0;
	if (in_kernel)
		return WALK_PYTHON_UNREADABLE; /* more likely, a page is being copied */
	reader->frame = reader->call_ends;
	python_enter_call(reader, python_pointer(reader->call + reader->process.layout.outer_call));
	return WALK_ON;
}

/* Returns 1 if `thread` is the current one and runs Python code. Else it moves on to the next. */
__attribute__((noinline)) int python_try_thread(__u32 slot)
{
	struct python_reader *reader = bpf_map_lookup_elem(&python_readers, &slot);
	const struct python_layout *layout;

	if (!reader || !reader->thread)
		return -1;
	layout = &reader->process.layout;
	if (python_read(reader, reader->thread, layout->thread_id + 8))
		return -1;
	if (python_word(reader, layout->thread_id) == reader->thread_id) {
		reader->call = reader->frame = python_word(reader, layout->thread_frame);
		if (layout->outer_call)
			reader->frame = python_pointer(reader->call + layout->call_frame);
		if (reader->frame)
			return 1;
	}
	reader->thread = python_word(reader, layout->next_thread);
	return 0;
}

struct python_loop {
	struct python_reader *reader;
	struct capture *capture;
	__u32 slot;
};

static long python_next_frame(__attribute__((unused)) __u32 count, struct python_loop *loop)
{
	int end = python_read_frame(loop->slot);

	if (end != WALK_ON)
		end = python_recover(loop->slot, end, loop->capture->record.kernel_depth);
	loop->reader->stack.end = end;
	return end != WALK_ON;
}

static long python_next_thread(__attribute__((unused)) __u32 count, struct python_loop *loop)
{
	return python_try_thread(loop->slot) != 0;
}

static long python_stop_in_interpreter(__u32 depth, struct python_loop *loop)
{
	__u64 at = at_most((__u64)loop->capture->record.kernel_depth + depth,
	                   MAX_KERNEL_FRAMES + MAX_USER_FRAMES - 1);
	const struct python_process *process = &loop->reader->process;

	return loop->capture->frames[at] - process->code_start < process->code_size;
}

/* The threads of native pools have no state, and would search the whole list in each sample. */
INLINE int python_is_ruled_out(struct python_loop *loop)
{
	const struct stack_record *record = &loop->capture->record;

	return record->end == WALK_WHOLE && bpf_loop(record->user_depth, python_stop_in_interpreter,
	                                             loop, 0) == record->user_depth;
}

/* The thread is found by its id, which is where fs points, so it need not hold the GIL. */
INLINE void python_find_thread(struct python_loop *loop)
{
	struct python_reader *reader = loop->reader;
	const struct python_process *process = &reader->process;
	__u64 *known = python_memo_at(python_mix(reader->incarnation, loop->capture->record.tid));

	reader->frame = 0;
	if (!known)
		return;
	reader->thread = *known;
	if (python_try_thread(loop->slot) == 1 || python_is_ruled_out(loop))
		return;
	reader->thread =
		python_pointer(python_pointer(process->runtime + process->layout.main_interpreter) +
	                       process->layout.first_thread);
	bpf_loop(PYTHON_MAX_THREADS, python_next_thread, loop, 0);
	*known = reader->thread;
}

INLINE void python_send(struct python_reader *reader, struct capture *capture)
{
	struct python_stack_record *stack = &reader->stack;
	struct stack_pointers_record *pointers = &capture->pointers;
	__u64 native = at_most(capture->record.user_depth, MAX_USER_FRAMES);
	__u64 depth = at_most(stack->depth, PYTHON_MAX_FRAMES);

	pointers->header = stack->header;
	pointers->header.type = RECORD_STACK_POINTERS;
	if (ring_is_nearly_full() ||
	    bpf_ringbuf_output(&ring, pointers, sizeof(pointers->header) + native * sizeof(__u32),
	                       BPF_RB_NO_WAKEUP)) {
		stack->end = WALK_RING_FULL;
		stack->depth = depth = 0;
	}
	bpf_ringbuf_output(&ring, stack,
	                   __builtin_offsetof(typeof(*stack), frames) +
	                           depth * sizeof(struct python_frame),
	                   BPF_RB_NO_WAKEUP);
}

/* Call it after the native walk. */
INLINE void capture_python(struct capture *capture, struct task_struct *task)
{
	const struct stack_record *record = &capture->record;
	const struct python_process *process = bpf_map_lookup_elem(&pythons, &record->pid);
	struct python_loop loop = {.capture = capture};
	struct python_reader *reader;
	__u32 slot = record->header.slot % SLOTS_PER_CPU;

	if (!process || !(reader = bpf_map_lookup_elem(&python_readers, &slot)))
		return;
	loop.reader = reader;
	loop.slot = slot;
	reader->process = *process;
	reader->incarnation = record->incarnation;
	reader->thread_id = task->thread.fsbase;
	python_find_thread(&loop);
	if (!reader->frame)
		return;
	reader->is_in_doubt = reader->process.layout.outer_call;
	if (reader->is_in_doubt)
		python_enter_call(reader, reader->call);
	reader->stack.header = record->header;
	reader->stack.header.type = RECORD_PYTHON_STACK;
	reader->stack.depth = 0;
	reader->window_end = 0;
	bpf_loop(2 * PYTHON_MAX_FRAMES + 2, python_next_frame, &loop, 0);
	python_send(reader, capture);
}

INLINE void inherit_python(__u32 parent, __u32 child)
{
	const struct python_process *process = bpf_map_lookup_elem(&pythons, &parent);

	if (process)
		bpf_map_update_elem(&pythons, &child, process, BPF_ANY);
}
