/*
 * flamewell.h: name the parts of a program's work, for the flamewell profiler.
 * SPDX-License-Identifier: Apache-2.0
 *
 * Copy this file into a C or C++ project; there is nothing to link. The calls do nothing unless
 * libflamewell-markers.so is there, which it is under `flamewell record --markers`, when
 * $FLAMEWELL_MARKERS names it, or after flamewell_load(). A program built with this file works with
 * every later release of that library.
 *
 * Any thread may call anything. So may a signal handler, except that the process's first call, and
 * the first that is heard on each thread, may call malloc(). Names are copied, and errno is left
 * alone. With FLAMEWELL_DISABLE defined, and on other systems than Linux, no code is left.
 */
#ifndef FLAMEWELL_H
#define FLAMEWELL_H

#include <stdint.h>

/* The library's side. It never changes: new calls get a new table. */
struct flamewell_v1 {
	/* Leads to a word that is 0 while nobody listens, or to a null pointer. Each step may
	 * change. */
	const uint32_t *const *const *gate;
	int (*is_recording)(void);
	void (*task_begin)(const char *name);
	void (*task_end)(void);
	uint64_t (*range_begin)(const char *name);
	void (*range_end)(uint64_t range);
	void (*frame_begin)(const char *name);
	void (*frame_end)(const char *name);
	void (*mark)(const char *name);
	void (*pause)(void);
	void (*resume)(void);
};

#ifdef __GNUC__
#define FLAMEWELL_INLINE_ static __inline__ __attribute__((__unused__))
#else
#define FLAMEWELL_INLINE_ static __inline
#endif

#if defined(__linux__) && defined(__GNUC__) && !defined(FLAMEWELL_DISABLE)
#include <dlfcn.h>
#include <errno.h>

/* Weak, for static programs and for those of glibc before 2.34 that lack -ldl. */
static void *flamewell_dlopen_(const char *, int) __attribute__((__weakref__("dlopen")));
static void *flamewell_dlsym_(void *, const char *) __attribute__((__weakref__("dlsym")));
static char *flamewell_dlerror_(void) __attribute__((__weakref__("dlerror")));
static char *flamewell_getenv_(const char *) __attribute__((__weakref__("secure_getenv")));

/* One for each program or shared library, however many of its files include this. */
struct flamewell_v1_link {
	const struct flamewell_v1 *table;
	int was_sought;
};
extern struct flamewell_v1_link flamewell_v1_link_;
__attribute__((__weak__, __visibility__("hidden"))) struct flamewell_v1_link flamewell_v1_link_;

static __attribute__((__noinline__, __cold__, __unused__)) const struct flamewell_v1 *
flamewell_seek_(const char *path)
{
	static __thread volatile int
		is_seeking; /* a signal handler must not enter dlopen() again */
	const struct flamewell_v1 *table;
	int saved_errno = errno;

	if (is_seeking)
		return __atomic_load_n(&flamewell_v1_link_.table, __ATOMIC_ACQUIRE);
	is_seeking = 1;
	if (&flamewell_dlopen_ && &flamewell_dlsym_ && &flamewell_dlerror_) {
		void *found = flamewell_dlopen_("libflamewell-markers.so", RTLD_NOW | RTLD_NOLOAD);
		const char *chosen =
			&flamewell_getenv_ ? flamewell_getenv_("FLAMEWELL_MARKERS") : path;

		if (!found && chosen && *chosen)
			found = flamewell_dlopen_(chosen, RTLD_NOW);
		if (!found && *path)
			found = flamewell_dlopen_(path, RTLD_NOW);
		if (found)
			found = flamewell_dlsym_(found, "flamewell_v1_table");
		__builtin_memcpy(&table, &found, sizeof(found));
		if (table)
			__atomic_store_n(&flamewell_v1_link_.table, table, __ATOMIC_RELEASE);
		(void)flamewell_dlerror_();
	}
	__atomic_store_n(&flamewell_v1_link_.was_sought, 1, __ATOMIC_RELEASE);
	is_seeking = 0;
	errno = saved_errno;
	return __atomic_load_n(&flamewell_v1_link_.table, __ATOMIC_ACQUIRE);
}

FLAMEWELL_INLINE_ const struct flamewell_v1 *flamewell_table_(void)
{
	const struct flamewell_v1 *table =
		__atomic_load_n(&flamewell_v1_link_.table, __ATOMIC_ACQUIRE);

	if (table)
		return table;
	if (__builtin_expect(__atomic_load_n(&flamewell_v1_link_.was_sought, __ATOMIC_ACQUIRE), 1))
		return __atomic_load_n(&flamewell_v1_link_.table, __ATOMIC_ACQUIRE);
	return flamewell_seek_("");
}

FLAMEWELL_INLINE_ const struct flamewell_v1 *flamewell_if_heard_(void)
{
	const struct flamewell_v1 *table = flamewell_table_();
	const uint32_t *word;

	if (!table)
		return table;
	word = __atomic_load_n(__atomic_load_n(table->gate, __ATOMIC_ACQUIRE), __ATOMIC_ACQUIRE);
	return word && !__atomic_load_n(word, __ATOMIC_RELAXED) ? 0 : table;
}
#else
#define flamewell_if_heard_() 0
#define flamewell_seek_(path) ((void)(path), 0)
#define flamewell_table_() 0
#endif

#define FLAMEWELL_CALL_(call)                                                                      \
	const struct flamewell_v1 *table = flamewell_table_();                                     \
	if (table)                                                                                 \
	table->call

/*
 * For a service that feeds `flamewell serve`: loads the library from `path`, or with NULL from
 * where it is installed. Call it before the other calls. Returns whether the library is there.
 */
FLAMEWELL_INLINE_ int flamewell_load(const char *path)
{
	return !!flamewell_seek_(path ? path : "libflamewell-markers.so");
}

/* Whether anybody listens now. Ask before building a costly name. */
FLAMEWELL_INLINE_ int flamewell_is_recording(void)
{
	const struct flamewell_v1 *table = flamewell_table_();

	return table && table->is_recording();
}

/* Tasks nest, and end on the thread that began them. Samples carry the innermost one's name. */
FLAMEWELL_INLINE_ void flamewell_task_begin(const char *name)
{
	const struct flamewell_v1 *table = flamewell_if_heard_();

	if (table)
		table->task_begin(name);
}

FLAMEWELL_INLINE_ void flamewell_task_end(void)
{
	const struct flamewell_v1 *table = flamewell_if_heard_();

	if (table)
		table->task_end();
}

/* A range may overlap others, and end on any thread. It is timed, but labels no samples. */
FLAMEWELL_INLINE_ uint64_t flamewell_range_begin(const char *name)
{
	const struct flamewell_v1 *table = flamewell_table_();

	return table ? table->range_begin(name) : 0;
}

FLAMEWELL_INLINE_ void flamewell_range_end(uint64_t range)
{
	FLAMEWELL_CALL_(range_end(range));
}

/* Likewise, but one of a name is open at a time: to begin a frame ends the one before. */
FLAMEWELL_INLINE_ void flamewell_frame_begin(const char *name)
{
	FLAMEWELL_CALL_(frame_begin(name));
}

FLAMEWELL_INLINE_ void flamewell_frame_end(const char *name)
{
	FLAMEWELL_CALL_(frame_end(name));
}

/* A moment. */
FLAMEWELL_INLINE_ void flamewell_mark(const char *name)
{
	FLAMEWELL_CALL_(mark(name));
}

/* Leaves the whole process out of a recording until flamewell_resume(). These do not nest. */
FLAMEWELL_INLINE_ void flamewell_pause(void)
{
	FLAMEWELL_CALL_(pause());
}

FLAMEWELL_INLINE_ void flamewell_resume(void)
{
	FLAMEWELL_CALL_(resume());
}

/* FLAMEWELL_TASK("decode"); is a task from there to the end of the block. */
#ifdef __GNUC__
FLAMEWELL_INLINE_ void flamewell_leave_(const int *unused)
{
	(void)unused;
	flamewell_task_end();
}
#define FLAMEWELL_JOIN_(a, b) a##b
#define FLAMEWELL_SCOPE_(number) FLAMEWELL_JOIN_(flamewell_scope_, number)
#define FLAMEWELL_TASK(name)                                                                       \
	__attribute__((__cleanup__(flamewell_leave_), __unused__)) const int FLAMEWELL_SCOPE_(     \
		__COUNTER__) = (flamewell_task_begin(name), 0)
#else
#define FLAMEWELL_TASK(name) (void)(name)
#endif

#endif
