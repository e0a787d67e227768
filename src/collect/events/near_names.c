#include "collect/events/near_names.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/suggest.h"
#include "base/text.h"
#include "collect/counters/sysfs.h"
#include "collect/events/generic.h"
#include "collect/events/libpfm.h"
#include "collect/events/tracepoints.h"

#define MAX_SHOWN 3

struct nearest {
	char typed[EVENT_NAME_SIZE];
	char names[MAX_SHOWN][EVENT_NAME_SIZE];
	size_t count, distance;
};

static void fold(char *to, const char *name)
{
	text_copy(to, EVENT_NAME_SIZE, name);
	for (; *to; to++)
		*to = (char)(*to == '_' ? '-' : *to == '.' ? ':' : tolower((unsigned char)*to));
}

static void offer(const char *name, const char *description, void *context)
{
	struct nearest *nearest = context;
	struct suggestion hint = {.typed = nearest->typed};
	char folded[EVENT_NAME_SIZE];

	(void)description;
	fold(folded, name);
	/* "cs" is two edits from too many words. */
	if (strlen(folded) <= 2)
		return;
	suggestion_offer(&hint, folded);
	if (!hint.nearest || (nearest->count && hint.distance > nearest->distance))
		return;
	if (hint.distance < nearest->distance)
		nearest->count = 0;
	nearest->distance = hint.distance;
	for (size_t i = 0; i < nearest->count; i++)
		if (text_equal(nearest->names[i], name))
			return;
	if (nearest->count < MAX_SHOWN)
		text_copy(nearest->names[nearest->count++], EVENT_NAME_SIZE, name);
}

static void offer_tracepoints(struct nearest *nearest, const char *root)
{
	AUTO(tracepoints_close) struct tracepoints tracepoints = {0};
	AUTO(buffer_release) struct buffer names = {0};
	struct error ignored;

	if (tracepoints_open(&tracepoints, root, &ignored) == 0)
		tracepoints_match(&tracepoints, "*:*", &names);
	NAMES_FOREACH(name, names)
		offer(name, NULL, nearest);
}

void near_names_put(const struct pmus *pmus, const char *typed, struct buffer *out)
{
	struct nearest nearest = {0};
	struct generic_event generic;

	fold(nearest.typed, typed);
	for (size_t i = 0; generic_event_at(i, &generic); i++) {
		offer(generic.name, NULL, &nearest);
		offer(generic.other_name ?: generic.name, NULL, &nearest);
	}
	ARRAY_FOREACH(pmu, pmus->all) {
		AUTO(globfree) glob_t aliases = sysfs_list(pmu->folder, "events/*");

		PATHS_FOREACH(path, aliases)
			if (!strchr(text_basename(*path), '.'))
				offer(text_basename(*path), NULL, &nearest);
	}
	if (!nearest.count)
		libpfm_visit(offer, &nearest);
	if (strchr(typed, ':'))
		offer_tracepoints(&nearest, pmus->root);
	for (size_t i = 0; i < nearest.count; i++)
		buffer_printf(out, "%s%s",
		              !i                      ? ""
		              : i + 1 < nearest.count ? ", "
		                                      : " or ",
		              nearest.names[i]);
}
