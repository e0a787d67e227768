/*
 * A label set is the bytes "key\0value\0key\0value\0", sorted by key, with no empty key or value.
 * Equal sets are equal bytes, so they can be interned, hashed and stored as they are.
 */
#pragma once

#include <string.h>

#include "base/buffer.h"
#include "base/error.h"

/* A view: it does not own its bytes. */
struct labels {
	const char *bytes;
	size_t size;
};

static inline struct labels labels_in(const struct buffer *set)
{
	return (struct labels){buffer_text(set), set->size};
}

static inline const char *label_value(const char *key)
{
	return key + strlen(key) + 1;
}

/* Visits each key; label_value() gives its value. */
#define LABELS_FOREACH(key, labels)                                                                \
	for (const char *(key) = (labels).bytes; (key) && (key) < (labels).bytes + (labels).size;  \
	     (key) = label_value(label_value(key)))

/* "" when absent. */
const char *labels_get(struct labels labels, const char *key);

/* Adds or replaces a label of the set held in `set`. An empty or NULL value removes it. */
void labels_set(struct buffer *set, const char *key, const char *value);
void labels_set_all(struct buffer *set, struct labels labels);

/* Sets a user's "KEY=VALUE", as given to --label. */
int labels_parse_pair(struct buffer *set, const char *pair, struct error *err);

/* Whether untrusted bytes have the form above. */
bool labels_valid(struct labels labels);
