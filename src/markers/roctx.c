/*
 * ROCTx loads no tool by itself, and has room for one callback, which roctracer takes. So these
 * stand in front of its functions when the library is preloaded, and then call the real ones.
 */
#include <dlfcn.h>
#include <errno.h>

#include "markers/api.h"

MARKERS_EXPORT void roctxMarkA(const char *text);
MARKERS_EXPORT int roctxRangePushA(const char *text);
MARKERS_EXPORT int roctxRangePop(void);
MARKERS_EXPORT uint64_t roctxRangeStartA(const char *text);
MARKERS_EXPORT void roctxRangeStop(uint64_t id);
MARKERS_EXPORT int roctxProfilerPause(uint64_t thread);
MARKERS_EXPORT int roctxProfilerResume(uint64_t thread);

/* The library's own function of that name, or NULL. */
#define REAL(function)                                                                             \
	({                                                                                         \
		static void *kept;                                                                 \
		(__typeof__(&(function)))cached_real(&kept, #function);                            \
	})

/* For a program that has no real library behind this one. */
static __thread int own_level;

static void *find_real(const char *name)
{
	/* What came in through dlopen(), as in Python, is out of RTLD_NEXT's sight. */
	static const char *const libraries[] = {"librocprofiler-sdk-roctx.so.1",
	                                        "librocprofiler-sdk-roctx.so.0", "libroctx64.so.4"};
	void *function = dlsym(RTLD_NEXT, name);

	for (size_t i = 0; !function && i < sizeof(libraries) / sizeof(*libraries); i++) {
		/* It is never closed, so that the function stays. */
		void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);

		function = library ? dlsym(library, name) : NULL;
	}
	return function;
}

static void *cached_real(void **kept, const char *name)
{
	void *function = __atomic_load_n(kept, __ATOMIC_ACQUIRE);

	if (!function) {
		int saved_errno = errno;

		function = find_real(name) ?: (void *)kept;
		(void)dlerror();
		errno = saved_errno;
		__atomic_store_n(kept, function, __ATOMIC_RELEASE);
	}
	return function == kept ? NULL : function;
}

static marker_name name_of(const char *text)
{
	return markers_listening() ? marker_intern(text) : 0;
}

void roctxMarkA(const char *text)
{
	void (*real)(const char *) = REAL(roctxMarkA);

	marker_instant(CONSTANT_NAME("roctx"), name_of(text));
	if (real)
		real(text);
}

int roctxRangePushA(const char *text)
{
	int (*real)(const char *) = REAL(roctxRangePushA);
	int level = real ? real(text) : own_level++;

	marker_push(CONSTANT_NAME("roctx"), 0, name_of(text));
	return level;
}

int roctxRangePop(void)
{
	int (*real)(void) = REAL(roctxRangePop);

	marker_pop(CONSTANT_NAME("roctx"), 0);
	if (real)
		return real();
	return own_level ? --own_level : -1;
}

uint64_t roctxRangeStartA(const char *text)
{
	uint64_t (*real)(const char *) = REAL(roctxRangeStartA);
	uint64_t id = real ? real(text) : marker_new_id();

	marker_range_start(CONSTANT_NAME("roctx"), id, name_of(text));
	return id;
}

void roctxRangeStop(uint64_t id)
{
	void (*real)(uint64_t) = REAL(roctxRangeStop);

	marker_range_stop(CONSTANT_NAME("roctx"), id);
	if (real)
		real(id);
}

/* Thread 0 is the whole process. One thread cannot be paused by itself. */
int roctxProfilerPause(uint64_t thread)
{
	int (*real)(uint64_t) = REAL(roctxProfilerPause);

	if (!thread)
		marker_pause();
	return real ? real(thread) : 0;
}

int roctxProfilerResume(uint64_t thread)
{
	int (*real)(uint64_t) = REAL(roctxProfilerResume);

	if (!thread)
		marker_resume();
	return real ? real(thread) : 0;
}
