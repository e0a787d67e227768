/*
 * Bounds what SQLite allocates for one thread. Its own limit is for the whole process, and would
 * fail a server's writer along with the statement.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct budget {
	int64_t left;
	bool exceeded;
};

/* Charges this thread's allocations to `budget`, or with NULL to none. */
void budget_apply(struct budget *budget);
