/* Scope-bound resources: `AUTO(batch_freep) struct batch *batch = ...` frees on every return. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO(function) __attribute__((cleanup(function)))
#define AUTO_FREE AUTO(freep)
#define AUTO_CLOSE AUTO(closep)
#define AUTO_FCLOSE AUTO(fclosep)

/* Defines `FUNCTIONp`, the form of a destructor that AUTO needs for a pointer variable. */
#define DEFINE_CLEANUP(type, function)                                                             \
	static inline void function##p(__typeof__(type) *pointer)                                  \
	{                                                                                          \
		if (*pointer)                                                                      \
			(void)function(*pointer);                                                  \
	}

/* Yields a variable's value and clears it, to hand the resource out of its scope. */
#define TAKE(variable, empty)                                                                      \
	({                                                                                         \
		__typeof__(variable) taken_ = (variable);                                          \
		(variable) = (empty);                                                              \
		taken_;                                                                            \
	})
#define TAKE_PTR(variable) TAKE(variable, NULL)
#define TAKE_FD(variable) TAKE(variable, -1)

static inline void freep(void *pointer)
{
	free(*(void **)pointer);
}

static inline void closep(int *fd)
{
	if (*fd >= 0)
		(void)close(*fd);
	*fd = -1;
}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)
