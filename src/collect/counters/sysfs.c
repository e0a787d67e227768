#include "collect/counters/sysfs.h"

#include <limits.h>
#include <stdarg.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/text.h"

__attribute__((format(printf, 4, 0))) static bool
read_line(char *ret, size_t size, const char *folder, const char *format, va_list args)
{
	AUTO(buffer_release) struct buffer text = {0};
	char name[PATH_MAX];
	bool found;

	(void)vsnprintf(name, sizeof(name), format, args);
	found = io_read_file(&text, 64 * KIB, "%s/%s", folder, name) == 0;
	text_copy(ret, size, found ? buffer_text(&text) : "");
	ret[strcspn(ret, "\r\n")] = '\0';
	return found;
}

bool sysfs_text(char *ret, size_t size, const char *folder, const char *format, ...)
{
	va_list args;
	bool found;

	va_start(args, format);
	found = read_line(ret, size, folder, format, args);
	va_end(args);
	return found;
}

bool sysfs_number(int64_t *ret, const char *folder, const char *format, ...)
{
	char text[32];
	va_list args;

	va_start(args, format);
	(void)read_line(text, sizeof(text), folder, format, args);
	va_end(args);
	return text_to_number(text, INT64_MIN / 2, INT64_MAX / 2, ret);
}

glob_t sysfs_list(const char *folder, const char *pattern)
{
	AUTO(buffer_release) struct buffer whole = {0};
	glob_t list = {0};

	for (; *folder; folder++)
		buffer_printf(&whole, strchr("*?[\\", *folder) ? "\\%c" : "%c", *folder);
	buffer_printf(&whole, "/%s", pattern);
	(void)glob(buffer_text(&whole), 0, NULL, &list);
	return list;
}
