/* The Python records of a capture, kept from their arrival until its stack record follows. */
#pragma once

#include "collect/processes.h"
#include "collect/python/codes.h"
#include "collect/python/stack.h"

struct python_arrival {
	uint64_t time;
	struct buffer stack, pointers; /* the records */
};

struct python_arrivals {
	ARRAY(struct python_arrival) by_slot;
	struct python_codes codes;
};

/* Returns false for a record of another kind. */
bool python_arrivals_take(struct python_arrivals *arrivals, const struct record_header *header,
                          size_t size);
/* Of the Python frames that came with a stack record; 0 if none did. */
uint64_t python_arrivals_hash(const struct python_arrivals *arrivals,
                              const struct stack_record *record);
/* Those frames, which the caller frees; or NULL. */
struct python_stack *python_arrivals_claim(const struct python_arrivals *arrivals,
                                           const struct process *process,
                                           const struct stack_record *record);
void python_arrivals_release(struct python_arrivals *arrivals);
