/*
 * Library code returns a negative errno and describes the cause and the cure in a struct error.
 * Only commands print. -EINVAL means that the request was wrong: exit status 2, HTTP 400.
 */
#pragma once

#include <errno.h>

#include "base/macros.h"

struct error {
	int code;
	char message[1024];
};

void error_format(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);

/* Fills `err` and yields `code`. The arguments may include the previous `err->message`. */
#define error_set(err, code, ...)                                                                  \
	({                                                                                         \
		int code_ = (code);                                                                \
		error_format(err, code_, __VA_ARGS__);                                             \
		code_;                                                                             \
	})

#define error_nomem(err) error_set(err, -ENOMEM, "out of memory")

/* The code for a system call that just failed. The system's EINVAL is no fault of the user's. */
static inline int system_error(void)
{
	int code = -errno;

	return code < 0 && code != -EINVAL ? code : -EIO;
}
