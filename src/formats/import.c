#include "formats/import.h"

int import_options_set_time(struct import_options *options, const char *at, const char *duration,
                            struct time_context context, struct error *err)
{
	int64_t length = 0;

	if (duration && duration_parse(duration, &length, err) < 0)
		return err->code;
	options->start = MAX(context.now - length, 0);
	if (at && time_parse(at, context, &options->start, err) < 0)
		return err->code;
	if (length >= INT64_MAX - options->start)
		return error_set(
			err, -EINVAL,
			"the profile would end after the year 2262: check its time and duration");
	options->end = options->start + length;
	return 0;
}
