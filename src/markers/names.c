/*
 * The table takes no lock, so neither a signal nor a fork can find it held. Names such as
 * "request 8127" must not grow it, or the labels made of them, without end: once it is nearly
 * full their numbers become "#", and in the end all new names are one.
 */
#include "markers/names.h"

#include <string.h>

#define EXACT_NAMES 4096
#define SLOTS 16384

struct name {
	uint32_t at, size;
};

static struct name names[MARKERS_MAX_NAMES];
static char texts[sizeof(((struct marker_region *)0)->texts)];
static uint16_t slots[SLOTS];
static uint32_t last_name = MARKERS_OTHER, last_byte = sizeof(MARKERS_OTHER_NAME);

static uint32_t hash_text(const char *text, size_t size)
{
	uint64_t hash = size, word = 0;

	for (; size >= sizeof(word); text += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, text, sizeof(word));
		hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 32;
	}
	for (word = 0; size--;)
		word = word << 8 | (unsigned char)text[size];
	return (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15) >> 40;
}

static marker_name store(const char *text, size_t size, uint32_t limit)
{
	uint32_t last = MARKERS_LOAD(last_name), at;

	do {
		if (last + 1 >= limit)
			return 0;
	} while (!MARKERS_SWAP_IF(last_name, &last, last + 1));
	at = __atomic_fetch_add(&last_byte, size + 1, __ATOMIC_RELAXED) + 1;
	memcpy(texts + at, text, size);
	names[last + 1] = (struct name){at, size};
	return last + 1;
}

/* 0 if it is new, and the names below `limit` are used up. */
static marker_name find_or_add(const char *text, size_t size, uint32_t limit)
{
	marker_name fresh = 0;

	for (uint32_t at = hash_text(text, size);; at++) {
		uint16_t found = MARKERS_LOAD(slots[at % SLOTS]);

		if (!found) {
			fresh = fresh ?: store(text, size, limit);
			if (!fresh || MARKERS_SWAP_IF(slots[at % SLOTS], &found, fresh))
				return fresh;
		}
		if (names[found].size == size && memcmp(texts + names[found].at, text, size) == 0)
			return found;
	}
}

static __attribute__((noinline)) marker_name add_without_numbers(const char *text, size_t size)
{
	char pattern[MARKERS_NAME_BYTES];
	size_t length = 0;

	for (size_t i = 0; i < size; i++) {
		if (text[i] < '0' || text[i] > '9')
			pattern[length++] = text[i];
		else if (!length || pattern[length - 1] != '#')
			pattern[length++] = '#';
	}
	return find_or_add(pattern, length, MARKERS_MAX_NAMES) ?: MARKERS_OTHER;
}

marker_name marker_intern_bytes(const char *text, size_t size)
{
	if (!text || !size)
		return 0;
	if (size >= MARKERS_NAME_BYTES)
		size = MARKERS_NAME_BYTES - 1;
	return find_or_add(text, size, EXACT_NAMES) ?: add_without_numbers(text, size);
}

marker_name marker_intern(const char *text)
{
	return text ? marker_intern_bytes(text, strnlen(text, MARKERS_NAME_BYTES)) : 0;
}

const char *marker_text(marker_name name)
{
	if (name == MARKERS_OTHER)
		return MARKERS_OTHER_NAME;
	return name < MARKERS_MAX_NAMES ? texts + names[name].at : "";
}

/* Threads that race here write the same bytes to the same place. */
void names_publish(struct marker_region *region, marker_name name)
{
	const char *text = marker_text(name);
	uint32_t at = names[name].at ?: 1;

	if (!*text)
		return;
	memcpy(region->texts + at, text, strlen(text) + 1);
	if (name == MARKERS_OTHER || name >= EXACT_NAMES)
		MARKERS_STORE(region->header.has_folded_names, 1);
	MARKERS_STORE(region->name_at[name], at);
}
