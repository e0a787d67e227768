/* What works on this machine, found by trying it. */
#pragma once

#include "base/array.h"
#include "base/error.h"

enum check_state {
	CHECK_OK,
	CHECK_LIMITED, /* it works less well than it could, or there is nothing to use it on */
	CHECK_FAILED,
};

struct check {
	const char *name;
	enum check_state state;
	char detail[sizeof(((struct error *)0)->message)]; /* with the cure, unless it is ok */
};

struct checkup {
	ARRAY(struct check) checks;
};

/* Needs no privileges. With them, it samples this process for a moment. */
void checkup_run(struct checkup *checkup);
void checkup_add(struct checkup *checkup, const char *name, enum check_state state,
                 const char *format, ...) PRINTF_LIKE(4);
