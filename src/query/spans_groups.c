#include "query/spans_groups.h"

#include <string.h>

/* A comma within brackets or after a backslash belongs to the pattern. */
static size_t pattern_length(const char *list)
{
	size_t length = 0;

	for (int depth = 0; list[length] && (depth > 0 || list[length] != ','); length++) {
		if (list[length] == '\\' && list[length + 1])
			length++;
		else
			depth += !!strchr("([{", list[length]) - !!strchr(")]}", list[length]);
	}
	return length;
}

int domain_groups_parse(const char *list, struct domain_groups *ret, struct error *err)
{
	while (list) {
		size_t length = pattern_length(list);
		struct domain_group *group;

		if (!length)
			return error_set(
				err, -EINVAL,
				"a group needs a pattern for its domains, such as 'gpu|task'");
		if (ARRAY_PUSH(ret->all, (struct domain_group){0}) < 0)
			return error_nomem(err);
		group = &ARRAY_LAST(ret->all);
		group->text = strndup(list, length);
		if (!group->text)
			return error_nomem(err);
		if (pattern_compile(group->text, false, &group->pattern, err) < 0)
			return err->code;
		list = list[length] ? list + length + 1 : NULL;
	}
	return 0;
}

void domain_groups_release(struct domain_groups *groups)
{
	ARRAY_FOREACH(group, groups->all) {
		free(group->text);
		pattern_free(group->pattern);
	}
	ARRAY_FREE(groups->all);
}

int domain_groups_apply(const struct domain_groups *groups, const char **domain, struct error *err)
{
	ARRAY_FOREACH(group, groups->all) {
		int found = pattern_match(group->pattern, *domain, err);

		if (found > 0)
			*domain = group->text;
		if (found)
			return MIN(found, 0);
	}
	return 0;
}
