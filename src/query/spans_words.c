#include "query/spans_words.h"

#include "base/text.h"

struct sort_key {
	const char *name;
	size_t offset;
};

#define ROW_KEY(field)                                                                             \
	{                                                                                          \
#field, offsetof(struct span_row, field)                                           \
	}
#define SUM_KEY(field)                                                                             \
	{                                                                                          \
#field, offsetof(struct span_sum, field)                                           \
	}

/* The first of each is the default. */
static const struct sort_key row_keys[] = {
	ROW_KEY(start), ROW_KEY(duration), ROW_KEY(wait), ROW_KEY(self), ROW_KEY(bytes), {0},
};
static const struct sort_key sum_keys[] = {
	SUM_KEY(total), SUM_KEY(calls), SUM_KEY(self), SUM_KEY(wait), SUM_KEY(bytes),
	SUM_KEY(min),   SUM_KEY(max),   SUM_KEY(p50),  SUM_KEY(p99),  {0},
};

static int parse_sort(const struct span_query *words, struct span_filter *filter, struct error *err)
{
	const struct sort_key *keys = words->summary ? sum_keys : row_keys;
	const char *wanted = words->sort ?: keys[0].name;
	AUTO(buffer_release) struct buffer known = {0};

	filter->by_name = text_equal(wanted, "name");
	for (const struct sort_key *key = keys; key->name; key++) {
		if (filter->by_name || text_equal(wanted, key->name)) {
			filter->sort_offset = key->offset;
			filter->rising = key == row_keys;
			return 0;
		}
		buffer_printf(&known, "%s%s", known.size ? ", " : "", key->name);
	}
	return error_set(err, -EINVAL, "cannot sort %s by '%.100s': write %s or name",
	                 words->summary ? "a summary" : "a list of spans", wanted,
	                 buffer_text(&known));
}

static int parse_iterations(const char *text, struct span_filter *filter, struct error *err)
{
	AUTO_FREE char *first = strdup(text);
	char *last = first;

	if (!first)
		return error_nomem(err);
	(void)strsep(&last, "-");
	if (text_to_number(first, 1, INT32_MAX, &filter->first) &&
	    ((last && !*last) ||
	     text_to_number(last ?: first, filter->first, INT32_MAX, &filter->last)))
		return 0;
	return error_set(err, -EINVAL,
	                 "iterations cannot be '%.100s': write 5, 10-20 or 10-, counting from 1",
	                 text);
}

/* A profile type stands for the spans that it is made from. */
static const char *domain_of(const char *type)
{
	if (type && text_equal(type, "gpu-wait"))
		return "gpu";
	return type && text_equal(type, "gpu-bytes") ? "gpu-move" : type;
}

int span_filter_parse(const char *type, const struct span_query *words, struct span_filter *ret,
                      struct error *err)
{
	ret->domain = domain_of(type);
	ret->first = 1;
	if ((words->include && pattern_compile(words->include, false, &ret->include, err) < 0) ||
	    (words->exclude && pattern_compile(words->exclude, false, &ret->exclude, err) < 0) ||
	    (words->iterations && parse_iterations(words->iterations, ret, err) < 0))
		return err->code;
	if (words->min_duration && duration_parse(words->min_duration, &ret->min_duration, err) < 0)
		return error_set(err, -EINVAL, "in the minimum duration, %s", err->message);
	if (words->group && !words->summary)
		return error_set(err, -EINVAL,
		                 "group merges the domains of a summary: ask for one");
	if (domain_groups_parse(words->group, &ret->groups, err) < 0)
		return err->code;
	return parse_sort(words, ret, err);
}

void span_filter_release(struct span_filter *filter)
{
	pattern_free(filter->include);
	pattern_free(filter->exclude);
	domain_groups_release(&filter->groups);
}

int span_filter_takes(const struct span_filter *filter, const char *domain, const char *name,
                      struct error *err)
{
	int found;

	if (filter->domain && !text_equal(filter->domain, domain))
		return 0;
	found = filter->include ? pattern_match(filter->include, name, err) : 1;
	if (found <= 0 || !filter->exclude)
		return found;
	found = pattern_match(filter->exclude, name, err);
	return found < 0 ? found : !found;
}
