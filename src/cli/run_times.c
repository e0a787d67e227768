#include "cli/run_times.h"

#include <math.h>

#include "base/time_text.h"

void run_times_add(struct run_times *times, int64_t nanoseconds)
{
	double time = (double)nanoseconds, distance = time - times->mean;

	times->least = times->count ? MIN(times->least, time) : time;
	times->most = MAX(times->most, time);
	times->mean += distance / (double)++times->count;
	times->squares += distance * (time - times->mean);
}

void run_times_describe(const struct run_times *times, struct buffer *out)
{
	buffer_puts(out, duration_text(times->mean).text);
	if (times->count > 1)
		buffer_printf(out, " +/- %s (%s to %s)",
		              duration_text(sqrt(times->squares / (double)(times->count - 1))).text,
		              duration_text(times->least).text, duration_text(times->most).text);
}
