/* Growable arrays. A zeroed one is empty. Growth moves the items. */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>

#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t count, capacity;                                                            \
	}

int array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `wanted` items in all. Yields 0 or -ENOMEM. */
#define ARRAY_RESERVE(array, wanted)                                                               \
	((wanted) <= (array).capacity                                                              \
	         ? 0                                                                               \
	         : array_grow(&(array).items, &(array).capacity, wanted, sizeof(*(array).items)))

/* Appends a value. Yields 0 or -ENOMEM. */
#define ARRAY_PUSH(array, ...)                                                                     \
	(ARRAY_RESERVE(array, (array).count + 1) < 0                                               \
	         ? -ENOMEM                                                                         \
	         : ((array).items[(array).count] = (__VA_ARGS__), (array).count++, 0))

#define ARRAY_FOREACH(item, array)                                                                 \
	for (__typeof__(*(array).items) *(item) = (array).items;                                   \
	     (item) && (item) < (array).items + (array).count; (item)++)

#define ARRAY_LAST(array) ((array).items[(array).count - 1])

#define ARRAY_SORT(array, compare)                                                                 \
	((array).count > 1 ? qsort((array).items, (array).count, sizeof(*(array).items), compare)  \
	                   : (void)0)

#define ARRAY_FREE(array)                                                                          \
	(free((array).items), (array).items = NULL, (array).count = (array).capacity = 0)

/* For `AUTO(array_release) ARRAY(int) numbers = {0};`. */
static inline void array_release(void *array)
{
	void *items;

	__builtin_memcpy(&items, array, sizeof(items));
	free(items);
}
