/* What flamewell.h calls. */
#include "markers/flamewell.h"
#include "markers/markers.h"
#include "markers/region.h"

static marker_name domain;

__attribute__((constructor)) static void name_domain(void)
{
	domain = marker_intern("task");
}

static int is_recording(void)
{
	return markers_listening();
}

static __attribute__((noinline)) void push(const char *name)
{
	marker_push(domain, 0, marker_intern(name));
}

static void task_begin(const char *name)
{
	if (region_may_be_heard())
		push(name);
}

static void task_end(void)
{
	if (region_may_be_heard())
		marker_pop(domain, 0);
}

static uint64_t range_begin(const char *name)
{
	uint64_t range = markers_listening() ? marker_new_id() : 0;

	if (range)
		marker_range_start(domain, range, marker_intern(name));
	return range;
}

static void range_end(uint64_t range)
{
	if (range)
		marker_range_stop(domain, range);
}

static void frame_begin(const char *text)
{
	if (markers_listening()) {
		marker_name name = marker_intern(text);

		marker_frame_begin(domain, name, name);
	}
}

static void frame_end(const char *name)
{
	if (markers_listening())
		marker_frame_end(domain, marker_intern(name));
}

static void mark(const char *name)
{
	if (markers_listening())
		marker_instant(domain, marker_intern(name));
}

MARKERS_EXPORT const struct flamewell_v1 flamewell_v1_table = {
	.gate = (const uint32_t *const *const *)&region_state,
	.is_recording = is_recording,
	.task_begin = task_begin,
	.task_end = task_end,
	.range_begin = range_begin,
	.range_end = range_end,
	.frame_begin = frame_begin,
	.frame_end = frame_end,
	.mark = mark,
	.pause = marker_pause,
	.resume = marker_resume,
};
