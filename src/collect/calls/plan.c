#include "collect/calls/plan.h"

#include <bpf/bpf.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "collect/calls/arguments.h"

#define MAX_LISTED_BYTES 160

static void list_name(struct buffer *list, const char *name, const char *remark)
{
	if (list->size < MAX_LISTED_BYTES && !text_ends_with(buffer_text(list), name))
		buffer_printf(list, "%s%.100s%s", list->size ? ", " : "", name, remark);
}

static int add_function(struct plan *plan, const struct library *library,
                        const struct site_item *item)
{
	const char *domain = plan->targets.list[__builtin_ctzll(item->globs)].domain;
	struct traced_function function = {.flags = item->flags};

	function.name = interner_add_text(&plan->strings, item->name);
	function.domain = interner_add_text(&plan->strings, domain ?: text_basename(library->path));
	plan->matched |= item->globs;
	return ARRAY_PUSH(plan->functions, function);
}

/* One instruction may be an entry and a return, and the return of several functions. */
static int add_site(struct plan *plan, int fd, const struct site_item *item, enum site_role role)
{
	struct traced_file *file = &ARRAY_LAST(plan->files);
	__u64 key = call_site_key(file->event.cookie, item->offset);
	struct call_site site = {0};

	if (bpf_map_lookup_elem(plan->sites_map, &key, &site) < 0) {
		if (plan->site_count++ >= MAX_CALL_SITES)
			return -E2BIG;
		if (ARRAY_PUSH(file->places, (struct uprobe_place){fd, item->offset}) < 0)
			return -ENOMEM;
	}
	site.roles |= role | (item->flags & ITEM_IS_GO ? SITE_GO : 0);
	if (role == SITE_ENTRY) {
		site.function = plan->functions.count - 1;
		site.arguments = call_arguments_of(item->symbol);
	}
	return bpf_map_update_elem(plan->sites_map, &key, &site, BPF_ANY);
}

static int take_item(struct plan *plan, const struct library *library, struct site_item item)
{
	item.globs &= library->targets;
	if (item.kind == ITEM_RETURN || item.kind == ITEM_RESTART)
		return add_site(plan, library->fd, &item,
		                item.kind == ITEM_RETURN ? SITE_RETURN : SITE_RESTART);
	if (!item.globs)
		return 0;
	if (item.kind == ITEM_FUNCTION)
		return add_function(plan, library, &item)
		               ?: add_site(plan, library->fd, &item, SITE_ENTRY);
	if (item.kind == ITEM_NEAR) {
		list_name(&plan->near[__builtin_ctzll(item.globs)], item.name, "");
	} else {
		list_name(&plan->skipped, item.name,
		          item.kind == ITEM_RESOLVER ? " (an IFUNC)"
		                                     : " (its start takes no probe)");
		plan->skipped_count++;
	}
	return 0;
}

static bool is_given_by_path(const struct plan *plan, const struct library *library)
{
	for (size_t i = 0; i < plan->targets.count; i++)
		if ((library->targets >> i & 1) && strchr(plan->targets.list[i].library, '/'))
			return true;
	return false;
}

int plan_read_next(struct plan *plan, struct error *err)
{
	const struct library *library = &plan->libraries.list.items[plan->files.count];
	struct traced_file file = {.event.cookie = plan->files.count + 1};
	AUTO(sites_release) struct sites sites = {0};
	const char *globs[SITES_MAX_GLOBS] = {0};
	int result;

	if (ARRAY_PUSH(plan->files, file) < 0)
		return error_nomem(err);
	for (size_t i = 0; i < plan->targets.count; i++)
		globs[i] = library->targets >> i & 1 ? plan->targets.list[i].glob : NULL;
	result = sites_find(library->fd, globs, &sites, err);
	/* A name may also fit a linker script, or a library for another machine. */
	if (result == -ENOEXEC && !is_given_by_path(plan, library))
		return 0;
	if (result < 0)
		return error_set(err, result == -ENOEXEC ? -EINVAL : result,
		                 "--trace cannot use %s: %s", library->path, err->message);
	plan->found |= library->targets;
	for (size_t i = 0; i < sites.items.count && result == 0; i++)
		result = take_item(plan, library, sites.items.items[i]);
	if (result == 0)
		return 0;
	ARRAY_FREE(ARRAY_LAST(plan->files).places);
	if (result == -E2BIG)
		return error_set(err, -EINVAL,
		                 "--trace would need more than %d probes with %s: narrow the glob",
		                 MAX_CALL_SITES, library->path);
	return error_nomem(err);
}

int plan_check_word(const struct plan *plan, size_t number, struct error *err)
{
	const struct target *target = &plan->targets.list[number];
	uint64_t word = targets_of_word(&plan->targets, number);

	if (!(plan->found & word) || (plan->matched & word))
		return 0;
	if (plan->near[number].size)
		return error_set(err, -EINVAL, "no function of %s matches '%s': near names are %s",
		                 target->library, target->glob, plan->near[number].data);
	if (plan->skipped_count)
		return error_set(err, -EINVAL, "--trace '%s' leaves nothing to trace: it skips %s",
		                 target->word, plan->skipped.data);
	return error_set(err, -EINVAL,
	                 "no function of %s matches '%s': `nm -CD` lists its names; a function "
	                 "that was inlined or stripped has none",
	                 target->library, target->glob);
}

void plan_release(struct plan *plan)
{
	ARRAY_FOREACH(file, plan->files)
		free(file->places.items);
	for (size_t i = 0; i < SITES_MAX_GLOBS; i++)
		buffer_release(&plan->near[i]);
	ARRAY_FREE(plan->files);
	ARRAY_FREE(plan->functions);
	buffer_release(&plan->skipped);
	interner_release(&plan->strings);
	libraries_release(&plan->libraries);
	targets_release(&plan->targets);
}
