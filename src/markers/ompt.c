/*
 * OpenMP's tool interface. A parallel region is one task on the thread that met it, and one of the
 * same name in another domain on each other thread of the team. The numbers are the standard's.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "markers/api.h"

/* The API chooses the parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum {
	ON_PARALLEL_BEGIN = 3,
	ON_PARALLEL_END = 4,
	ON_TASK_CREATE = 5,
	ON_TASK_SCHEDULE = 6,
	ON_IMPLICIT_TASK = 7,
	ON_CONTROL = 11,
	ON_SYNC_REGION = 23,

	SCOPE_BEGIN = 1,
	TASK_IS_IMPLICIT = 2,
	TASK_IS_EXPLICIT = 4,
	REGION_IS_LEAGUE = 0x40000000,

	STATUS_YIELD = 2,
	STATUS_EARLY_FULFILL = 5,
	STATUS_LATE_FULFILL = 6,
	STATUS_SWITCH = 7,

	BARRIER_IMPLICIT = 2, /* any, before OpenMP 5.1 */
	BARRIER_ENDING_REGION = 9,

	CONTROL_START = 1,
	CONTROL_PAUSE = 2,
	CONTROL_END = 4,
};

/* The eight bytes that the runtime keeps for a tool with each region and task. */
struct ompt_data {
	marker_name name;
	bool is_explicit, is_pushed;
	uint16_t unused;
};

struct ompt_tool {
	int (*initialize)(void *(*look_up)(const char *name), int device, struct ompt_data *data);
	void (*finalize)(struct ompt_data *data);
	uint64_t data;
};

static marker_name name_of(const char *kind, const void *return_address)
{
	return return_address ? api_code_name(kind, (uintptr_t)return_address - 1)
	                      : marker_intern(kind);
}

static void parallel_begin(struct ompt_data *parent, const void *frame, struct ompt_data *region,
                           unsigned threads, int flags, const void *return_address)
{
	*region = (struct ompt_data){
		.name = name_of(flags & REGION_IS_LEAGUE ? "teams" : "parallel", return_address)};
	marker_push(CONSTANT_NAME("openmp"), 0, region->name);
}

static void parallel_end(struct ompt_data *region, struct ompt_data *parent, int flags,
                         const void *return_address)
{
	marker_pop(CONSTANT_NAME("openmp"), 0);
}

static void end_share(struct ompt_data *task)
{
	if (task && task->is_pushed && !task->is_explicit) {
		task->is_pushed = false;
		marker_pop(CONSTANT_NAME("openmp-worker"), 0);
	}
}

static void implicit_task(int endpoint, struct ompt_data *region, struct ompt_data *task,
                          unsigned threads, unsigned thread, int flags)
{
	if (endpoint != SCOPE_BEGIN) {
		end_share(task);
		return;
	}
	*task = (struct ompt_data){0};
	if (region && thread && (flags & TASK_IS_IMPLICIT)) {
		task->is_pushed = true;
		marker_push(CONSTANT_NAME("openmp-worker"), 0, region->name);
	}
}

/*
 * libomp tells a worker that its task has ended only when the next region starts, so its share ends
 * at the last barrier. Older versions mark that one by giving workers no address.
 */
static void sync_region(int kind, int endpoint, struct ompt_data *region, struct ompt_data *task,
                        const void *return_address)
{
	if (endpoint == SCOPE_BEGIN &&
	    (kind == BARRIER_ENDING_REGION || (kind == BARRIER_IMPLICIT && !return_address)))
		end_share(task);
}

static void task_create(struct ompt_data *parent, const void *frame, struct ompt_data *task,
                        int flags, int has_dependences, const void *return_address)
{
	if (flags & TASK_IS_EXPLICIT)
		*task = (struct ompt_data){.name = name_of("task", return_address),
		                           .is_explicit = true};
}

/* A thread either goes into a task or comes back to one that it left. */
static void task_schedule(struct ompt_data *prior, int status, struct ompt_data *next)
{
	if (status == STATUS_EARLY_FULFILL || status == STATUS_LATE_FULFILL)
		return;
	if ((status == STATUS_SWITCH || status == STATUS_YIELD) && next && next->is_explicit &&
	    !next->is_pushed) {
		next->is_pushed = true;
		marker_push(CONSTANT_NAME("openmp"), 0, next->name);
	} else if (prior && prior->is_explicit && prior->is_pushed) {
		prior->is_pushed = false;
		marker_pop(CONSTANT_NAME("openmp"), 0);
	}
}

/* For omp_control_tool(). Returns 0 for "done" and 1 for "ignored". */
static int control(uint64_t command, uint64_t modifier, void *argument, const void *return_address)
{
	if (command == CONTROL_START)
		marker_resume();
	else if (command == CONTROL_PAUSE || command == CONTROL_END)
		marker_pause();
	else
		return 1;
	return 0;
}

static int initialize(void *(*look_up)(const char *name), int device, struct ompt_data *data)
{
	int (*set_callback)(int event, void *callback) = look_up("ompt_set_callback");

	if (!set_callback)
		return 0;
	(void)set_callback(ON_PARALLEL_BEGIN, parallel_begin);
	(void)set_callback(ON_PARALLEL_END, parallel_end);
	(void)set_callback(ON_IMPLICIT_TASK, implicit_task);
	(void)set_callback(ON_SYNC_REGION, sync_region);
	(void)set_callback(ON_TASK_CREATE, task_create);
	(void)set_callback(ON_TASK_SCHEDULE, task_schedule);
	(void)set_callback(ON_CONTROL, control);
	return 1;
}

static void finalize(struct ompt_data *data)
{
}

static bool is_first_listed(const char *list)
{
	const char *ours = strstr(list, "libflamewell-markers");

	return ours && ours < strchrnul(list, ':');
}

static bool is_preloaded(void)
{
	return dlsym(dlopen(NULL, RTLD_LAZY), "InitializeInjectionNvtx2");
}

MARKERS_EXPORT struct ompt_tool *ompt_start_tool(unsigned version, const char *runtime);

/*
 * A runtime takes one tool. It asks a preloaded library before all others, and again when it comes
 * to it in $OMP_TOOL_LIBRARIES, so the first time is when to leave the way to the user's own.
 */
struct ompt_tool *ompt_start_tool(unsigned version, const char *runtime)
{
	static struct ompt_tool tool = {initialize, finalize, 0};
	static bool was_asked;
	const char *listed = getenv("OMP_TOOL_LIBRARIES");
	__typeof__(&ompt_start_tool) next;
	struct ompt_tool *other;

	if (__atomic_exchange_n(&was_asked, true, __ATOMIC_RELAXED))
		return &tool;
	next = dlsym(RTLD_NEXT, "ompt_start_tool");
	other = next ? next(version, runtime) : NULL;
	if (other)
		return other;
	return listed && *listed && !is_first_listed(listed) && is_preloaded() ? NULL : &tool;
}
