#include "collect/events/event.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/cleanup.h"
#include "base/static_build.h"
#include "base/suggest.h"
#include "base/text.h"
#include "collect/events/generic.h"
#include "collect/events/libpfm.h"
#include "collect/events/near_names.h"
#include "collect/events/reasons.h"
#include "collect/events/terms.h"
#include "collect/events/tracepoints.h"

#define MODIFIERS_HELP "write u (user), k (kernel), h (hypervisor), G, H, I, D or p"
#define MAX_PRECISION 3

bool event_modifiers_valid(const char *text)
{
	return *text && !text[strspn(text, "ukhGHIDp")];
}

static void apply_modifiers(struct event *event, const char *modifiers)
{
	ARRAY_FOREACH(part, event->parts) {
		struct perf_event_attr *attr = &part->attr;

		if (strpbrk(modifiers, "ukh")) {
			attr->exclude_user = !strchr(modifiers, 'u');
			attr->exclude_kernel = !strchr(modifiers, 'k');
			attr->exclude_hv = !strchr(modifiers, 'h');
		}
		if (strpbrk(modifiers, "GH")) {
			attr->exclude_guest = !strchr(modifiers, 'G');
			attr->exclude_host = !strchr(modifiers, 'H');
		}
		attr->exclude_idle |= strchr(modifiers, 'I') != NULL;
		attr->pinned |= strchr(modifiers, 'D') != NULL;
		for (const char *at = modifiers; *at; at++)
			attr->precise_ip += *at == 'p' && attr->precise_ip < MAX_PRECISION;
		event->has_levels |= attr->exclude_user || attr->exclude_kernel;
	}
	event->has_levels |= strpbrk(modifiers, "ukh") != NULL;
}

/* Among unlike cores, the PMU's number goes into the config, which Arm takes only since 6.6. */
static int add_generic_on(struct event *event, const struct pmus *pmus, const struct pmu *pmu,
                          const struct generic_event *generic, struct error *err)
{
	struct perf_event_attr attr = {.type = generic->type, .config = generic->config};
	const char *alias = generic_event_on_arm(generic);

	text_copy(event->generic, sizeof(event->generic), generic->name);
	if (pmu && pmus->core_count > 1) {
		if (alias && pmu_has_alias(pmu, alias))
			return terms_add_part(event, pmus, pmu, alias, err);
		attr.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	}
	return event_add_part(event, pmus, pmu, attr, err);
}

/* Where sysfs shows no PMU it is still worth a try: /sys may not be mounted. */
static int add_generic(struct event *event, const struct pmus *pmus,
                       const struct generic_event *generic, struct error *err)
{
	if (text_ends_with(generic->name, "-clock"))
		text_copy(event->unit, sizeof(event->unit), "nanoseconds");
	if (generic->type == PERF_TYPE_SOFTWARE || !pmus->core_count)
		return add_generic_on(event, pmus, NULL, generic, err);
	ARRAY_FOREACH(pmu, pmus->all)
		if (pmu->is_core && add_generic_on(event, pmus, pmu, generic, err) < 0)
			return err->code;
	return 0;
}

static int add_raw(struct event *event, const struct pmus *pmus, uint64_t code, struct error *err)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_RAW, .config = code};

	ARRAY_FOREACH(pmu, pmus->all) {
		attr.type = pmu->type;
		if (pmu->is_core && event_add_part(event, pmus, pmu, attr, err) < 0)
			return err->code;
	}
	return pmus->core_count ? 0 : explain_no_counters(event, pmus->root, err);
}

/* The library knows one kind of core only, so its code must not go to the others. */
static int add_from_libpfm(struct event *event, const struct pmus *pmus,
                           struct perf_event_attr attr, struct error *err)
{
	ARRAY_FOREACH(pmu, pmus->all)
		if (pmu->type == attr.type)
			return event_add_part(event, pmus, pmu, attr, err);
	ARRAY_FOREACH(pmu, pmus->all) {
		if (pmu->is_core && attr.type == PERF_TYPE_RAW) {
			attr.type = pmu->type;
			return event_add_part(event, pmus, pmu, attr, err);
		}
	}
	return pmus->core_count ? explain_no_pmu(event, pmus->root, event->base, err)
	                        : explain_no_counters(event, pmus->root, err);
}

static int explain_other_cpu(struct event *event, const struct pmus *pmus, const char *reason,
                             struct error *err)
{
	return pmus->core_count ? event_fail(event, CAUSE_THIS_CPU, err, "%s", reason)
	                        : explain_no_counters(event, pmus->root, err);
}

/* Whether it looks like one of the aliases that Intel's and Arm's drivers put in sysfs. */
static bool is_alias_elsewhere(const char *name)
{
	return fnmatch("@(topdown-*|slots|mem-loads*|mem-stores|l[123l]?([di])_*|[di]tlb_*|br_*|"
	               "bus_*|exc_*|inst_*|mem_access*|op_*|stall*)",
	               name, FNM_EXTMATCH) == 0;
}

/* Kernels differ in their tracepoints, so one that is near another may still be spelt right. */
static int explain_no_tracepoint(struct event *event, const char *subsystem, const char *near,
                                 const struct error *untraceable, struct error *err)
{
	if (untraceable->code)
		return event_fail(event,
		                  untraceable->code == -EPERM ? CAUSE_PERMISSIONS : CAUSE_KERNEL,
		                  err, "%s", untraceable->message);
	if (*near)
		return event_fail(event, CAUSE_KERNEL, err,
		                  "this kernel has no such tracepoint: did you mean %s?", near);
	return event_fail(event, CAUSE_KERNEL, err,
	                  "this kernel has no such tracepoint: load the driver that has it, or see "
	                  "flamewell events %s",
	                  subsystem);
}

/* `untraceable` says why tracepoints could not be looked up, if so. */
static int explain_unknown(struct event *event, const struct pmus *pmus,
                           const struct error *untraceable, struct error *err)
{
	AUTO(buffer_release) struct buffer near = {0};
	const char *colon = strchr(event->base, ':');
	struct generic_event generic;
	char head[EVENT_NAME_SIZE];

	text_copy(head, strcspn(event->base, ":") + 1, event->base);
	if (colon && generic_event_find(head, &generic))
		return error_set(err, -EINVAL, "'%s' is no modifier: " MODIFIERS_HELP, colon + 1);
	near_names_put(pmus, event->base, &near);
	if (colon && *head && !isupper((unsigned char)*head) && colon[1] && !strchr(colon + 1, ':'))
		return explain_no_tracepoint(event, head, buffer_text(&near), untraceable, err);
	if (near.size)
		return error_set(err, -EINVAL, "there is no such event: did you mean %s?",
		                 buffer_text(&near));
	if (is_alias_elsewhere(event->base))
		return explain_other_cpu(event, pmus,
		                         "this CPU's driver has no event of that name: "
		                         "flamewell events lists those that it has",
		                         err);
	return error_set(err, -EINVAL, "there is no such event: flamewell events lists them%s",
	                 libpfm_is_there()
	                         ? ""
	                         : "; the names of CPU manuals need libpfm: " LIBRARY_CURE(
					   "install libpfm4"));
}

static int resolve_rare(struct event *event, const struct pmus *pmus, struct error *err)
{
	AUTO(tracepoints_close) struct tracepoints tracepoints = {0};
	struct error untraceable = {0};
	struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT};
	uint64_t id;
	int status;

	if (strchr(event->base, ':') &&
	    tracepoints_open(&tracepoints, pmus->root, &untraceable) == 0 &&
	    tracepoints_find(&tracepoints, event->base, &id)) {
		attr.config = id;
		return event_add_part(event, pmus, NULL, attr, err);
	}
	status = libpfm_encode(event->base, &attr, err);
	if (status == 0)
		return add_from_libpfm(event, pmus, attr, err);
	if (status == -ENODEV)
		return explain_other_cpu(event, pmus, err->message, err);
	return status == -ENOENT ? explain_unknown(event, pmus, &untraceable, err) : status;
}

static int resolve_word(struct event *event, const struct pmus *pmus, struct error *err)
{
	struct generic_event generic;
	uint64_t code;

	if (generic_event_find(event->base, &generic))
		return add_generic(event, pmus, &generic, err);
	if (raw_code_parse(event->base, &code))
		return add_raw(event, pmus, code, err);
	ARRAY_FOREACH(pmu, pmus->all)
		if (pmu_has_alias(pmu, event->base) &&
		    terms_add_part(event, pmus, pmu, event->base, err) < 0)
			return err->code;
	return event->parts.count ? 0 : resolve_rare(event, pmus, err);
}

/* "uncore_imc" stands for uncore_imc_0 and its siblings, and "cpu" for every kind of core. */
static bool pmu_matches(const struct pmu *pmu, const char *wanted)
{
	const char *rest = pmu->name + MIN(strlen(wanted), strlen(pmu->name));

	return fnmatch(wanted, pmu->name, 0) == 0 || (pmu->is_core && text_equal(wanted, "cpu")) ||
	       (text_starts_with(pmu->name, wanted) && fnmatch("_[0-9]*", rest, 0) == 0);
}

static int explain_unknown_pmu(struct event *event, const struct pmus *pmus, const char *wanted,
                               struct error *err)
{
	struct suggestion hint = {.typed = wanted};

	if (text_starts_with(wanted, "cpu") || text_starts_with(wanted, "armv"))
		return explain_other_cpu(
			event, pmus,
			"this CPU has no cores of that kind: write cpu/.../ for those that it has",
			err);
	ARRAY_FOREACH(pmu, pmus->all)
		suggestion_offer(&hint, pmu->name);
	(void)explain_no_pmu(event, pmus->root, wanted, err);
	return hint.nearest ? error_set(err, err->code, "%s; did you mean %s?", err->message,
	                                hint.nearest)
	                    : err->code;
}

static int resolve_terms(struct event *event, const struct pmus *pmus, struct error *err)
{
	char copy[EVENT_NAME_SIZE], *rest = copy;
	const char *wanted, *terms;
	struct generic_event generic;
	int status = 0;

	text_copy(copy, sizeof(copy), event->base);
	wanted = strsep(&rest, "/");
	terms = strsep(&rest, "/");
	if (!*wanted || !terms || !*terms || !rest || *rest)
		return error_set(err, -EINVAL, "write PMU/EVENT/ or PMU/TERM=VALUE,.../");
	ARRAY_FOREACH(pmu, pmus->all) {
		if (!pmu_matches(pmu, wanted))
			continue;
		if (pmu->is_core && generic_event_find(terms, &generic) &&
		    generic.type != PERF_TYPE_SOFTWARE)
			status = add_generic_on(event, pmus, pmu, &generic, err);
		else
			status = terms_add_part(event, pmus, pmu, terms, err);
		if (status < 0 && status != -ENOENT)
			return status;
	}
	if (event->parts.count)
		return 0;
	return status ? event_fail(event, CAUSE_THIS_CPU, err, "on this machine, %s", err->message)
	              : explain_unknown_pmu(event, pmus, wanted, err);
}

/* Cuts the modifiers off `base`, and returns those of `name`. */
static const char *split_modifiers(char *base, const char *name)
{
	char *slash = strrchr(base, '/'), *colon = strrchr(base, ':');
	struct perf_event_attr attr;
	struct error ignored;

	if (slash && slash != strchr(base, '/')) {
		const char *modifiers = name + (slash - base) + 1;

		slash[1] = '\0';
		return modifiers + (*modifiers == ':');
	}
	if (slash || !colon || !event_modifiers_valid(colon + 1))
		return "";
	/* The I of L2_LINES_IN:I is a mask. */
	if (strpbrk(colon, "GHID") && libpfm_encode(base, &attr, &ignored) == 0)
		return "";
	*colon = '\0';
	return name + (colon - base) + 1;
}

static int resolve(struct event *event, const struct pmus *pmus, const char *name,
                   struct error *err)
{
	const char *modifiers = split_modifiers(event->base, name);

	if (*modifiers && !event_modifiers_valid(modifiers))
		return error_set(err, -EINVAL, "'%s' is no modifier: " MODIFIERS_HELP, modifiers);
	if ((strchr(name, '/') ? resolve_terms : resolve_word)(event, pmus, err) < 0)
		return err->code;
	apply_modifiers(event, modifiers);
	return 0;
}

int event_resolve_among(struct event *ret, const struct pmus *pmus, const char *name,
                        struct error *err)
{
	*ret = (struct event){.scale = 1};
	text_copy(ret->name, sizeof(ret->name), name);
	text_copy(ret->base, sizeof(ret->base), name);
	if (!*name || strlen(name) >= sizeof(ret->name))
		return error_set(err, -EINVAL,
		                 "an event's name takes 1 to %d bytes: flamewell events lists them",
		                 EVENT_NAME_SIZE - 1);
	if (resolve(ret, pmus, name, err) == 0)
		return 0;
	ARRAY_FREE(ret->parts);
	return err->code == -EINVAL ? error_set(err, -EINVAL, "'%s': %s", name, err->message)
	                            : err->code;
}

int event_resolve(struct event *ret, const char *root, const char *name, struct error *err)
{
	AUTO(pmus_release) struct pmus pmus = {0};

	*ret = (struct event){0};
	return pmus_read(&pmus, root, err) ?: event_resolve_among(ret, &pmus, name, err);
}

void event_release(struct event *event)
{
	ARRAY_FREE(event->parts);
}
