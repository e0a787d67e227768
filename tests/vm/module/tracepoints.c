// SPDX-License-Identifier: GPL-2.0-only
/* Finds other modules' tracepoints by name, as they come and go: they are not exported. */
#include "internal.h"

#define DEFINE_FOREIGN(name, ...) struct tracepoint *foreign_##name;
FOREIGN_TRACEPOINTS(DEFINE_FOREIGN)

#define LIST_FOREIGN(name, ...) {#name, &foreign_##name},
static const struct {
	const char *name;
	struct tracepoint **point;
} wanted[] = {FOREIGN_TRACEPOINTS(LIST_FOREIGN)};

static int module_changed(struct notifier_block *block, unsigned long state, void *data)
{
	struct module *module = ((struct tp_module *)data)->mod;

	for (unsigned int i = 0; i < module->num_tracepoints; i++) {
		struct tracepoint *point = tracepoint_ptr_deref(&module->tracepoints_ptrs[i]);

		for (size_t j = 0; j < ARRAY_SIZE(wanted); j++)
			if (!strcmp(point->name, wanted[j].name))
				WRITE_ONCE(*wanted[j].point,
				           state == MODULE_STATE_COMING ? point : NULL);
	}
	return NOTIFY_OK;
}

static struct notifier_block notifier = {.notifier_call = module_changed};

int tracepoints_start(void)
{
	return register_tracepoint_module_notifier(&notifier);
}

void tracepoints_stop(void)
{
	unregister_tracepoint_module_notifier(&notifier);
}
