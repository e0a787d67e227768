#include "collect/sampling/types.h"

#include "base/text.h"

size_t types_word_length(const char *list)
{
	bool in_terms = false;
	size_t length = 0;

	for (; list[length] && (in_terms || list[length] != ','); length++)
		in_terms ^= list[length] == '/';
	return length;
}

int sampled_types_add(struct sampled_types *types, const char *word, size_t length,
                      struct error *err)
{
	char type[EVENT_TYPE_SIZE];

	text_copy(type, MIN(sizeof(type), length + 1), word);
	if (text_equal(type, "memory")) {
		types->memory = true;
		return 1;
	}
	if (!text_starts_with(type, EVENT_TYPE_PREFIX))
		return 0;
	if (text_equal(type, EVENT_TYPE_PREFIX))
		return error_set(err, -EINVAL,
		                 "--types needs a name after 'event:', as in event:page-faults: "
		                 "flamewell events lists them");
	if (length >= sizeof(type))
		return error_set(err, -EINVAL, "--types takes names of up to %zu bytes",
		                 sizeof(type) - 1);
	for (unsigned i = 0; i < types->event_count; i++)
		if (text_equal(types->events[i], type))
			return 1;
	if (types->event_count == MAX_SAMPLED_EVENTS)
		return error_set(
			err, -EINVAL,
			"--types samples up to %d events at once: leave some out, or count "
			"them with flamewell stat",
			MAX_SAMPLED_EVENTS);
	text_copy(types->events[types->event_count++], sizeof(type), type);
	return 1;
}
