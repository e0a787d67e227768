#include "collect/python/arrivals.h"

#include "base/cursor.h"
#include "base/hash.h"

static void keep(struct python_arrivals *arrivals, const struct record_header *header, size_t size)
{
	struct python_arrival *arrival;
	struct buffer *copy;

	while (arrivals->by_slot.count <= header->slot)
		if (ARRAY_PUSH(arrivals->by_slot, (struct python_arrival){0}) < 0)
			return;
	arrival = &arrivals->by_slot.items[header->slot];
	copy = header->type == RECORD_PYTHON_STACK ? &arrival->stack : &arrival->pointers;
	buffer_truncate(copy, 0);
	buffer_append(copy, header, size);
	if (header->type == RECORD_PYTHON_STACK && !copy->failed)
		arrival->time = header->time;
}

bool python_arrivals_take(struct python_arrivals *arrivals, const struct record_header *header,
                          size_t size)
{
	if (header->type == RECORD_PYTHON_CODE)
		python_codes_add(&arrivals->codes, (const struct python_code_record *)header);
	else if (header->type == RECORD_PYTHON_STACK || header->type == RECORD_STACK_POINTERS)
		keep(arrivals, header, size);
	else
		return false;
	return true;
}

static const struct python_arrival *find(const struct python_arrivals *arrivals,
                                         const struct record_header *header)
{
	if (header->slot >= arrivals->by_slot.count ||
	    arrivals->by_slot.items[header->slot].time != header->time)
		return NULL;
	return &arrivals->by_slot.items[header->slot];
}

uint64_t python_arrivals_hash(const struct python_arrivals *arrivals,
                              const struct stack_record *record)
{
	const struct python_arrival *arrival = find(arrivals, &record->header);
	size_t skipped = sizeof(struct record_header);

	return arrival ? hash_bytes(arrival->stack.data + skipped, arrival->stack.size - skipped)
	               : 0;
}

static void add_frames(struct python_stack *stack, const struct python_codes *codes,
                       const struct python_stack_record *record)
{
	for (size_t i = 0; i < record->depth; i++) {
		const struct python_frame *frame = &record->frames[i];
		struct python_call call = {
			.location = {python_codes_find(codes, frame->code),
		                     i ? PYTHON_NO_INSTRUCTION : (uint32_t)record->instruction},
			.anchor = frame->anchor,
			.is_entry = frame->is_entry};

		if (!call.location.source || ARRAY_PUSH(stack->calls, call) < 0) {
			stack->end = WALK_PYTHON_UNREADABLE;
			return;
		}
		code_source_hold(call.location.source);
	}
}

struct python_stack *python_arrivals_claim(const struct python_arrivals *arrivals,
                                           const struct process *process,
                                           const struct stack_record *record)
{
	const struct python_arrival *arrival = find(arrivals, &record->header);
	struct python_stack *stack =
		arrival && process->python.image ? calloc(1, sizeof(*stack)) : NULL;
	const struct python_stack_record *frames;
	struct cursor pointers;

	if (!stack)
		return NULL;
	frames = (const void *)arrival->stack.data;
	stack->interpreter = image_hold(process->python.image);
	stack->end = frames->end == WALK_ON ? WALK_TOO_DEEP : frames->end;
	add_frames(stack, &arrivals->codes, frames);
	pointers = cursor_over(arrival->pointers.data, arrival->pointers.size);
	(void)cursor_take(&pointers, sizeof(struct record_header));
	for (size_t depth = 0; cursor_left(&pointers); depth++)
		python_stack_note_frame(stack, depth, cursor_fixed(&pointers, sizeof(__u32)));
	return stack;
}

void python_arrivals_release(struct python_arrivals *arrivals)
{
	ARRAY_FOREACH(arrival, arrivals->by_slot) {
		buffer_release(&arrival->stack);
		buffer_release(&arrival->pointers);
	}
	ARRAY_FREE(arrivals->by_slot);
	python_codes_release(&arrivals->codes);
}
