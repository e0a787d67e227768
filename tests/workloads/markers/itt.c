/* A pipeline of 300 frames with two nested tasks, and ITT's other kinds of marker. */
#include <ittnotify.h>
#include <stdio.h>

#include "spin.h"

static __attribute__((noinline)) void named_by_address(__itt_domain *domain)
{
	__itt_task_begin_fn(domain, __itt_null, __itt_null, named_by_address);
	__itt_task_end(domain);
}

static void task(__itt_domain *domain, const char *name)
{
	__itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create(name));
	__itt_task_end(domain);
}

int main(void)
{
	/* These are made before the static part loads its collector. */
	__itt_domain *domain = __itt_domain_create("pipeline");
	__itt_string_handle *decode = __itt_string_handle_create("decode");
	__itt_id first = __itt_id_make(domain, 1), second = __itt_id_make(domain, 2);
	__itt_timestamp stamp;
	__itt_event event;
	int64_t inner = 0;

	for (int frame = 0; frame < 300; frame++) {
		int64_t began;

		__itt_frame_begin_v3(domain, NULL);
		__itt_task_begin(domain, __itt_null, __itt_null, decode);
		spin_us(100);
		__itt_task_begin(domain, __itt_null, __itt_null,
		                 __itt_string_handle_create("filter"));
		began = now_ns();
		spin_us(300);
		inner += now_ns() - began;
		__itt_task_end(domain);
		__itt_task_end(domain);
		__itt_frame_end_v3(domain, NULL);
	}

	__itt_pause();
	task(domain, "while paused");
	__itt_resume();
	task(__itt_domain_create("late"), "resumed");
	(__itt_domain_create("late"))->flags = 0;
	task(__itt_domain_create("late"), "switched off");

	__itt_task_begin_overlapped(domain, first, __itt_null, __itt_string_handle_create("first"));
	__itt_region_begin(domain, second, __itt_null, __itt_string_handle_create("second"));
	__itt_task_end_overlapped(domain, first);
	__itt_region_end(domain, second);
	__itt_marker(domain, __itt_null, __itt_string_handle_create("mark"), __itt_scope_task);
	named_by_address(domain);
	event = __itt_event_create("upload, cut here", 6);
	__itt_event_start(event);
	__itt_event_end(event);
	stamp = __itt_get_timestamp();
	__itt_frame_submit_v3(__itt_domain_create("submitted"), NULL, stamp - 5000, stamp);
	__itt_counter_inc(__itt_counter_create("not recorded", "pipeline"));
	printf("%lld\n", (long long)inner);
	return 0;
}
