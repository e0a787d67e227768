#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/text.h"

static _Thread_local struct buffer *captured;

void log_capture(struct buffer *lines)
{
	captured = lines;
}

static void log_line(const char *level, const char *format, va_list args)
{
	struct buffer line = {0};
	char message[2048];

	(void)vsnprintf(message, sizeof(message), format, args);
	text_put_printable(&line, message);
	if (captured)
		buffer_printf(captured, "flamewell: %s%s\n", level, buffer_text(&line));
	else
		(void)fprintf(stderr, "flamewell: %s%s\n", level,
		              line.failed ? "out of memory" : buffer_text(&line));
	buffer_release(&line);
}

#define DEFINE_LEVEL(function, level, enabled)                                                     \
	void function(const char *format, ...)                                                     \
	{                                                                                          \
		va_list args;                                                                      \
                                                                                                   \
		va_start(args, format);                                                            \
		if (enabled)                                                                       \
			log_line(level, format, args);                                             \
		va_end(args);                                                                      \
	}

DEFINE_LEVEL(log_info, "", true)
DEFINE_LEVEL(log_warning, "warning: ", true)
DEFINE_LEVEL(log_error, "error: ", true)
DEFINE_LEVEL(log_debug, "debug: ", log_debug_enabled())

bool log_debug_enabled(void)
{
	return getenv("FLAMEWELL_DEBUG") != NULL;
}
