#include "base/cleanup.h"
#include "base/clock.h"
#include "collect/schedule.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = strndup((const char *)bytes, size);
	struct schedule schedule = {0};
	struct error err;
	int64_t time = 0, until;
	bool was_on = false;

	if (schedule_add(&schedule, text, &err) < 0)
		return 0;
	for (int step = 0; step < 1000 && time != INT64_MAX; step++, time = until) {
		bool is_on = schedule_is_on(&schedule, time, &until);

		if (until <= time || (step && is_on == was_on))
			abort();
		was_on = is_on;
	}
	return 0;
}
