#include "profile/labels.h"

#include "base/cursor.h"
#include "base/text.h"

const char *labels_get(struct labels labels, const char *key)
{
	LABELS_FOREACH(candidate, labels)
		if (text_equal(candidate, key))
			return label_value(candidate);
	return "";
}

static void put_label(struct buffer *set, const char *key, const char *value)
{
	if (!*key || !value || !*value)
		return;
	buffer_append(set, key, strlen(key) + 1);
	buffer_append(set, value, strlen(value) + 1);
}

void labels_set(struct buffer *set, const char *key, const char *value)
{
	struct buffer changed = {.failed = set->failed};
	struct labels old = labels_in(set);

	LABELS_FOREACH(other, old)
		if (strcmp(other, key) < 0)
			put_label(&changed, other, label_value(other));
	put_label(&changed, key, value);
	LABELS_FOREACH(other, old)
		if (strcmp(other, key) > 0)
			put_label(&changed, other, label_value(other));
	if (changed.failed) {
		buffer_release(&changed);
		set->failed = true;
		return;
	}
	buffer_release(set);
	*set = changed;
}

void labels_set_all(struct buffer *set, struct labels labels)
{
	LABELS_FOREACH(key, labels)
		labels_set(set, key, label_value(key));
}

int labels_parse_pair(struct buffer *set, const char *pair, struct error *err)
{
	size_t length =
		strspn(pair, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789.");
	char key[128];

	if (length == 0 || length >= sizeof(key) || pair[length] != '=' || !pair[length + 1] ||
	    strchr("0123456789.", pair[0]))
		return error_set(
			err, -EINVAL,
			"'%s' is not a label: write KEY=VALUE, such as version=1.4, with a "
			"key of letters, digits, '_' and '.'",
			pair);
	text_copy(key, length + 1, pair);
	if (text_equal(key, "pid") || text_equal(key, "thread"))
		return error_set(err, -EINVAL,
		                 "the label '%s' is set for each sample: choose another key", key);
	labels_set(set, key, pair + length + 1);
	return set->failed ? error_nomem(err) : 0;
}

bool labels_valid(struct labels labels)
{
	struct cursor cursor = cursor_over(labels.bytes, labels.size);
	const char *previous = "";

	while (cursor_left(&cursor)) {
		const char *key = cursor_string(&cursor);

		if (strcmp(key, previous) <= 0 || !*cursor_string(&cursor))
			return false;
		previous = key;
	}
	return true;
}
