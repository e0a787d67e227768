#include "base/suggest.h"

#include <string.h>

#include "base/text.h"

#define MAX_LENGTH 63

/* Levenshtein's. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t length = strlen(b), row[MAX_LENGTH + 1];

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (size_t i = 1; a[i - 1]; i++) {
		size_t diagonal = row[0];

		row[0] = i;
		for (size_t j = 1; j <= length; j++) {
			size_t replaced = diagonal + (a[i - 1] != b[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
	size_t length = strlen(suggestion->typed), distance;

	if (length > MAX_LENGTH || strlen(name) > MAX_LENGTH)
		return;
	distance = edit_distance(suggestion->typed, name);
	if (length >= 3 && (text_starts_with(name, suggestion->typed) ||
	                    text_starts_with(suggestion->typed, name)))
		distance = MIN(distance, 2);
	if (distance > 2 || distance >= length ||
	    (suggestion->nearest && distance >= suggestion->distance))
		return;
	suggestion->nearest = name;
	suggestion->distance = distance;
}
