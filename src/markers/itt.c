/*
 * Intel's ITT. Each binary that uses it has a static part, which loads $INTEL_LIBITTNOTIFY64 and
 * hands it a list of function pointers to fill in.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "markers/api.h"

/* The API chooses the parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define BUCKETS 1024
#define SCOPE_HOST 1

/* The layouts are ITT's. The static part makes such objects too, with `name` and `own` zero. */
struct itt_domain {
	volatile int is_enabled;
	const char *text;
	void *wide_text;
	marker_name name;
	void *own;
	void *next;
};

struct itt_string {
	const char *text;
	void *wide_text;
	marker_name name;
	void *own;
	void *next;
};

struct itt_id {
	uint64_t parts[3];
};

struct itt_function {
	const char *name;
	void **pointer;
	void *initial, *fallback;
	int group;
};

struct itt_global {
	char magic[8];
	long version[3], state[3];
	pthread_mutex_t mutex;
	void *library, *error_handler, *paths;
	struct itt_function *functions;
};

/* Equal texts must yield one domain, since the program switches it off through its pointer. */
struct handles {
	struct itt_domain domain;
	struct itt_string string;
	struct handles *next;
	char text[];
};

static struct handles *buckets[BUCKETS];

static uint64_t mix(uint64_t hash, uint64_t more)
{
	hash = (hash ^ more) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

static struct handles *new_handles(const char *text)
{
	size_t size = strlen(text) + 1;
	struct handles *made = calloc(1, sizeof(*made) + size);

	if (!made)
		return NULL;
	memcpy(made->text, text, size);
	made->domain.is_enabled = 1;
	made->domain.text = made->string.text = made->text;
	return made;
}

static struct handles *handles_of(const char *text)
{
	static struct handles nameless = {.domain = {.is_enabled = 1, .text = ""},
	                                  .string = {.text = ""}};
	struct handles **bucket, *first, *made = NULL;
	uint64_t hash = 0;

	if (!text)
		return &nameless;
	for (const char *at = text; *at; at++)
		hash = mix(hash, (uint8_t)*at);
	bucket = &buckets[hash % BUCKETS];
	first = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
	do {
		for (struct handles *known = first; known; known = known->next) {
			if (strcmp(known->text, text) == 0) {
				free(made);
				return known;
			}
		}
		made = made ?: new_handles(text);
		if (!made)
			return &nameless;
		made->next = first;
	} while (!__atomic_compare_exchange_n(bucket, &first, made, false, __ATOMIC_ACQ_REL,
	                                      __ATOMIC_ACQUIRE));
	return made;
}

static struct itt_domain *domain_create(const char *text)
{
	return &handles_of(text)->domain;
}

static struct itt_string *string_create(const char *text)
{
	return &handles_of(text)->string;
}

static marker_name domain_name(struct itt_domain *domain)
{
	marker_name name =
		domain ? __atomic_load_n(&domain->name, __ATOMIC_ACQUIRE) : CONSTANT_NAME("itt");

	if (domain && !name) {
		name = api_domain_name("itt", domain->text);
		__atomic_store_n(&domain->name, name, __ATOMIC_RELEASE);
	}
	return name;
}

static marker_name string_name(struct itt_string *string)
{
	return string ? api_cached_name(&string->name, string->text) : 0;
}

static uint64_t key_of(uint64_t seed, const struct itt_id *id)
{
	for (size_t i = 0; i < 3; i++)
		seed = mix(seed, id ? id->parts[i] : 0);
	return seed;
}

static void task_begin(struct itt_domain *domain, struct itt_id id, struct itt_id parent,
                       struct itt_string *name)
{
	marker_push(domain_name(domain), 0, string_name(name));
}

static void task_begin_function(struct itt_domain *domain, struct itt_id id, struct itt_id parent,
                                void *function)
{
	marker_push(domain_name(domain), 0, api_code_name("task", (uintptr_t)function));
}

static void task_end(struct itt_domain *domain)
{
	marker_pop(domain_name(domain), 0);
}

/* Regions, and tasks that overlap. */
static void range_begin(struct itt_domain *domain, struct itt_id id, struct itt_id parent,
                        struct itt_string *name)
{
	marker_range_start(domain_name(domain), key_of(0, &id), string_name(name));
}

static void range_end(struct itt_domain *domain, struct itt_id id)
{
	marker_range_stop(domain_name(domain), key_of(0, &id));
}

static void mark(struct itt_domain *domain, struct itt_id id, struct itt_string *name, int scope)
{
	marker_instant(domain_name(domain), string_name(name));
}

/* Frames have a domain of their own, so that none is summed with a task of the same name. */
static void frame_begin(struct itt_domain *domain, const struct itt_id *id)
{
	if (domain)
		marker_frame_begin(CONSTANT_NAME("itt-frame"), key_of(domain_name(domain), id),
		                   marker_intern(domain->text));
}

static void frame_end(struct itt_domain *domain, const struct itt_id *id)
{
	if (domain)
		marker_frame_end(CONSTANT_NAME("itt-frame"), key_of(domain_name(domain), id));
}

static void old_frame_begin(struct itt_domain *domain)
{
	frame_begin(domain, NULL);
}

static void old_frame_end(struct itt_domain *domain)
{
	frame_end(domain, NULL);
}

/* An `end` of all ones means now. */
static void frame_submit(struct itt_domain *domain, const struct itt_id *id, int64_t start,
                         int64_t end)
{
	if (domain && markers_listening())
		marker_device_span(&(struct marker_device_span){
			.domain = CONSTANT_NAME("itt-frame"),
			.name = marker_intern(domain->text),
			.track = CONSTANT_NAME("frames"),
			.start = start,
			.end = end == -1 ? marker_now() : end,
		});
}

static int event_create(const char *text, int size)
{
	return text ? (int)marker_intern_bytes(text, strnlen(text, size > 0 ? size : 0)) : 0;
}

/* Events need not nest, and each thread has its own. */
static int event_start(int event)
{
	marker_range_start(CONSTANT_NAME("itt-event"), mix(pthread_self(), (uint64_t)event << 48),
	                   event);
	return 0;
}

static int event_end(int event)
{
	marker_range_stop(CONSTANT_NAME("itt-event"), mix(pthread_self(), (uint64_t)event << 48));
	return 0;
}

static void pause_scoped(int scope)
{
	if (scope & SCOPE_HOST)
		marker_pause();
}

static void resume_scoped(int scope)
{
	if (scope & SCOPE_HOST)
		marker_resume();
}

static void *implementation_of(const char *name)
{
	static const struct {
		const char *name;
		void *function;
	} ours[] = {
		{"__itt_domain_create", domain_create},
		{"__itt_string_handle_create", string_create},
		{"__itt_task_begin", task_begin},
		{"__itt_task_begin_fn", task_begin_function},
		{"__itt_task_end", task_end},
		{"__itt_task_begin_overlapped", range_begin},
		{"__itt_task_end_overlapped", range_end},
		{"__itt_region_begin", range_begin},
		{"__itt_region_end", range_end},
		{"__itt_marker", mark},
		{"__itt_frame_begin_v3", frame_begin},
		{"__itt_frame_end_v3", frame_end},
		{"__itt_frame_submit_v3", frame_submit},
		{"__itt_get_timestamp", marker_now},
		{"__itt_frame_create", domain_create},
		{"__itt_frame_begin", old_frame_begin},
		{"__itt_frame_end", old_frame_end},
		{"__itt_event_create", event_create},
		{"__itt_event_start", event_start},
		{"__itt_event_end", event_end},
		{"__itt_pause", marker_pause},
		{"__itt_resume", marker_resume},
		{"__itt_pause_scoped", pause_scoped},
		{"__itt_resume_scoped", resume_scoped},
		{"__itt_detach", marker_pause},
	};

	for (size_t i = 0; i < sizeof(ours) / sizeof(*ours); i++)
		if (strcmp(name, ours[i].name) == 0)
			return ours[i].function;
	return NULL;
}

/* It would report each parallel region as a frame, which OMPT has reported already. */
static bool is_openmp_runtime(const struct itt_global *global)
{
	Dl_info object;

	return dladdr(global, &object) && object.dli_fname &&
	       (strstr(object.dli_fname, "/libomp") || strstr(object.dli_fname, "/libiomp") ||
	        strstr(object.dli_fname, "/libgomp"));
}

MARKERS_EXPORT void __itt_api_init(struct itt_global *global, int groups);

void __itt_api_init(struct itt_global *global, int groups)
{
	bool is_wanted = !is_openmp_runtime(global);

	for (struct itt_function *entry = global->functions; entry->name; entry++) {
		void *ours = is_wanted && (entry->group & groups) ? implementation_of(entry->name)
		                                                  : NULL;

		*entry->pointer = ours ?: entry->fallback;
	}
}
