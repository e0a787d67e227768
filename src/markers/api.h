/* What the hooks of several APIs share. */
#pragma once

#include <wchar.h>

#include "markers/markers.h"

/* The name of a constant text, looked up once. */
#define CONSTANT_NAME(text)                                                                        \
	({                                                                                         \
		static marker_name kept;                                                           \
		api_cached_name(&kept, text);                                                      \
	})

static inline marker_name api_cached_name(marker_name *kept, const char *text)
{
	marker_name name = __atomic_load_n(kept, __ATOMIC_ACQUIRE);

	if (!name) {
		name = marker_intern(text);
		__atomic_store_n(kept, name, __ATOMIC_RELEASE);
	}
	return name;
}

/* "API:OWN", for one of the program's own domains. */
marker_name api_domain_name(const char *api, const char *own);
/* As UTF-8, whatever the locale. */
marker_name api_wide_name(const wchar_t *text);
/* The collector turns it into `kind` and the function and line at `address`. */
marker_name api_code_name(const char *kind, uintptr_t address);
