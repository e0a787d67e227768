#include "query/subsecond.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "base/time_text.h"

static bool read_edge(const char *text, int64_t *ret, struct error *err)
{
	*ret = 0;
	return (text_equal(text, "0") || duration_parse(text, ret, err) == 0) &&
	       *ret <= NS_PER_SECOND && *ret % SLOT_NS == 0;
}

int subsecond_parse(const char *text, struct time_range *ret, struct error *err)
{
	AUTO_FREE char *from = NULL;
	const char *dots;

	*ret = (struct time_range){0, NS_PER_SECOND};
	if (!text)
		return 0;
	dots = strstr(text, "..");
	from = strndup(text, dots ? dots - text : 0);
	if (!from)
		return error_nomem(err);
	if (!dots || !read_edge(from, &ret->from, err) || !read_edge(dots + 2, &ret->to, err) ||
	    ret->from >= ret->to)
		return error_set(
			err, -EINVAL,
			"subsecond cannot be '%.100s': write rising multiples of 20 ms up to "
			"1s, such as 200ms..300ms",
			text);
	return 0;
}
