#include "collect/markers/checkup.h"

#include "base/cleanup.h"
#include "collect/markers/library.h"

void markers_check(struct checkup *checkup)
{
	AUTO(buffer_release) struct buffer path = {0};
	struct error err;

	if (markers_library_provide(&path, &err) < 0)
		checkup_add(checkup, "tasks", CHECK_LIMITED, "%s", err.message);
	else
		checkup_add(checkup, "tasks", CHECK_OK, "record --markers gives its jobs %s",
		            path.data);
}
