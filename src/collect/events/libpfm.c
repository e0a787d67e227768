#include "collect/events/libpfm.h"

#include <dlfcn.h>
#include <perfmon/pfmlib.h>
#include <pthread.h>

#include "base/text.h"

/* Lets the library read the names of CPUs that are not here. */
#define OTHER_CPUS_VARIABLE "LIBPFM_ENCODE_INACTIVE"
#define ALL_LEVELS (PFM_PLM0 | PFM_PLM3 | PFM_PLMH)

/* The library's pfm_perf_encode_arg_t, whose header clashes with the kernel's. */
struct encoding {
	struct perf_event_attr *attr;
	char **full_name;
	size_t size;
	int index, cpu, flags, padding;
};

#define FIND(name) (pfm.name = dlsym(library, "pfm_" #name))

static struct {
	bool is_loaded;
	__typeof__(pfm_initialize) *initialize;
	__typeof__(pfm_strerror) *strerror;
	__typeof__(pfm_find_event) *find_event;
	__typeof__(pfm_get_os_event_encoding) *get_os_event_encoding;
	__typeof__(pfm_get_pmu_info) *get_pmu_info;
	__typeof__(pfm_get_event_info) *get_event_info;
	__typeof__(pfm_get_event_next) *get_event_next;
	__typeof__(pfm_get_event_attr_info) *get_event_attr_info;
} pfm;

static void load(void)
{
	void *library = dlopen("libpfm.so.4", RTLD_NOW);
	bool was_set = getenv(OTHER_CPUS_VARIABLE);

	if (!library || !FIND(initialize) || !FIND(strerror) || !FIND(find_event) ||
	    !FIND(get_os_event_encoding) || !FIND(get_pmu_info) || !FIND(get_event_info) ||
	    !FIND(get_event_next) || !FIND(get_event_attr_info))
		return;
	(void)setenv(OTHER_CPUS_VARIABLE, "1", false);
	pfm.is_loaded = pfm.initialize() == PFM_SUCCESS;
	if (!was_set)
		(void)unsetenv(OTHER_CPUS_VARIABLE);
}

bool libpfm_is_there(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	(void)pthread_once(&once, load);
	return pfm.is_loaded;
}

/* The library also has tables of perf's own names, which we know better. */
static bool read_model(pfm_pmu_t id, pfm_pmu_info_t *ret)
{
	*ret = (pfm_pmu_info_t){.size = sizeof(*ret)};
	return pfm.get_pmu_info(id, ret) == PFM_SUCCESS && ret->type != PFM_PMU_TYPE_OS_GENERIC;
}

static bool read_event(int index, pfm_event_info_t *ret)
{
	*ret = (pfm_event_info_t){.size = sizeof(*ret)};
	return index >= 0 && pfm.get_event_info(index, PFM_OS_NONE, ret) == PFM_SUCCESS;
}

static bool model_has(const pfm_pmu_info_t *model, const char *name)
{
	const char *own = strstr(name, "::");
	char whole[2 * EVENT_NAME_SIZE];

	if (own && (strncasecmp(name, model->name, own - name) != 0 || model->name[own - name]))
		return false;
	(void)snprintf(whole, sizeof(whole), "%s::%s", model->name, own ? own + 2 : name);
	return pfm.find_event(whole) >= 0;
}

static int blame_cpu(const char *name, struct error *err)
{
	pfm_pmu_info_t model;

	for (pfm_pmu_t id = PFM_PMU_MAX - 1; id > PFM_PMU_NONE; id--)
		if (read_model(id, &model) && !model.is_present && model_has(&model, name))
			return error_set(err, -ENODEV,
			                 "libpfm knows this event for others, such as %s, but not "
			                 "for this CPU: flamewell events lists those that it has",
			                 model.desc);
	return -ENOENT;
}

int libpfm_encode(const char *name, struct perf_event_attr *ret, struct error *err)
{
	struct encoding encoding = {.attr = ret, .size = sizeof(encoding)};
	pfm_event_info_t event;
	pfm_pmu_info_t model;
	int status;

	if (!libpfm_is_there() || strchr(name, ','))
		return -ENOENT;
	*ret = (struct perf_event_attr){.size = sizeof(*ret)};
	if (!read_event(pfm.find_event(name), &event) || !read_model(event.pmu, &model) ||
	    !model.is_present)
		status = PFM_ERR_NOTFOUND;
	else
		status = pfm.get_os_event_encoding(name, ALL_LEVELS, PFM_OS_PERF_EVENT, &encoding);
	if (status == PFM_SUCCESS)
		return 0;
	if (status == PFM_ERR_NOTFOUND || status == PFM_ERR_NOTSUPP)
		return blame_cpu(name, err);
	return error_set(err, -EINVAL, "libpfm says '%s': flamewell events %s lists its masks",
	                 pfm.strerror(status), event.name);
}

static void visit_event(const pfm_event_info_t *event,
                        void (*visit)(const char *name, const char *description, void *context),
                        void *context)
{
	bool stands_alone = true, has_default = false;
	char name[EVENT_NAME_SIZE];

	for (int i = 0; i < event->nattrs; i++) {
		pfm_event_attr_info_t mask = {.size = sizeof(mask)};

		if (pfm.get_event_attr_info(event->idx, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		stands_alone = false;
		has_default |= mask.is_dfl;
		(void)snprintf(name, sizeof(name), "%s:%s", event->name, mask.name);
		visit(name, mask.desc, context);
	}
	if (stands_alone || has_default)
		visit(event->name, event->desc, context);
}

void libpfm_visit(void (*visit)(const char *name, const char *description, void *context),
                  void *context)
{
	pfm_event_info_t event;
	pfm_pmu_info_t model;

	for (pfm_pmu_t id = PFM_PMU_NONE; libpfm_is_there() && id < PFM_PMU_MAX; id++)
		if (read_model(id, &model) && model.is_present && model.type == PFM_PMU_TYPE_CORE)
			for (int i = model.first_event; read_event(i, &event);
			     i = pfm.get_event_next(i))
				visit_event(&event, visit, context);
}
