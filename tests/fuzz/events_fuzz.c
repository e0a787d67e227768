/* The input's first line is a list of events; the next two are an alias and a format in sysfs. */
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "collect/events/list.h"

static char root[] = "/tmp/flamewell-fuzz-XXXXXX";

static void shell(const char *script)
{
	char command[512];

	(void)snprintf(command, sizeof(command), "cd %s && %s", root, script);
	/* NOLINTNEXTLINE(cert-env33-c): the scripts are the fixed ones below. */
	if (system(command) != 0)
		abort();
}

static void remove_root(void)
{
	shell("rm -r \"$PWD\"");
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	if (!mkdtemp(root) || setenv("LIBPFM_FORCE_PMU", "skl", true) < 0)
		abort();
	shell("p=sys/bus/event_source/devices/cpu t=sys/kernel/tracing/events; "
	      "mkdir -p $p/events $p/format $t/s/a; echo 4 >$p/type; echo 7 >$t/s/a/id; "
	      "echo config:0-7,32-35 >$p/format/event; touch $t/header_page");
	return atexit(remove_root);
}

static void put(const char *name, const char *text)
{
	AUTO_FCLOSE FILE *file = NULL;
	char path[256];

	(void)snprintf(path, sizeof(path), "%s/sys/bus/event_source/devices/cpu/%s", root, name);
	file = fopen(path, "w");
	if (!file || fputs(text ?: "", file) < 0)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(event_list_release) struct event_list list = {0};
	AUTO_FREE char *text = strndup((const char *)bytes, size);
	char *rest = text;
	const char *events = strsep(&rest, "\n");
	struct error err;

	put("events/alias", strsep(&rest, "\n"));
	put("format/term", rest);
	if (event_list_parse(&list, root, events, &err) < 0) {
		if (err.code != -EINVAL)
			abort();
		return 0;
	}
	/* An event can either be opened, or has a cause and a reason. */
	ARRAY_FOREACH(listed, list.all)
		if (!listed->event.parts.count != (listed->reason && listed->event.cause))
			abort();
	return 0;
}
