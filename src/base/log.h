/* One-line messages on stderr. Control bytes are escaped: names may come from any program. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);
void log_error(const char *format, ...) PRINTF_LIKE(1);

/* Shown only when $FLAMEWELL_DEBUG is set. */
void log_debug(const char *format, ...) PRINTF_LIKE(1);
bool log_debug_enabled(void);

/* This thread's messages go to `lines` until it is called with NULL. */
void log_capture(struct buffer *lines);
