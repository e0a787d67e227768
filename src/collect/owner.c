#include "collect/owner.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "collect/cgroup.h"

#define MAX_CACHED_CGROUPS 4096

static void forget_cgroups(struct owners *owners)
{
	MAP_FOREACH(entry, &owners->by_cgroup) {
		buffer_release(entry->pointer);
		free(entry->pointer);
	}
	map_release(&owners->by_cgroup);
}

static struct labels labels_of_cgroup(struct owners *owners, uint64_t id, pid_t pid)
{
	struct buffer *labels = map_get_pointer(&owners->by_cgroup, id);
	AUTO(buffer_release) struct buffer path = {0};

	if (labels)
		return labels_in(labels);
	if (owners->by_cgroup.count >= MAX_CACHED_CGROUPS)
		forget_cgroups(owners);
	labels = calloc(1, sizeof(*labels));
	if (!labels || map_put_pointer(&owners->by_cgroup, id, labels) < 0) {
		free(labels);
		return (struct labels){0};
	}
	if (cgroup_by_id(id, pid, &path))
		labels_set(labels, "cgroup", path.data);
	return labels_in(labels);
}

struct owner *owner_new(struct owners *owners, const struct stack_record *record, const char *exe)
{
	struct owner *owner = calloc(1, sizeof(*owner));

	if (!owner)
		return NULL;
	owner->references = 1;
	owner->cgroup = record->cgroup;
	text_copy(owner->comm, sizeof(owner->comm), record->comm);
	labels_set_all(&owner->labels,
	               labels_of_cgroup(owners, record->cgroup, (pid_t)record->pid));
	labels_set(&owner->labels, "comm", owner->comm);
	labels_set(&owner->labels, "exe", exe);
	labels_set_all(&owner->labels, labels_in(&owners->common));
	return owner;
}

struct owner *owner_hold(struct owner *owner)
{
	owner->references++;
	return owner;
}

void owner_drop(struct owner *owner)
{
	if (!owner || --owner->references)
		return;
	buffer_release(&owner->labels);
	free(owner);
}

void owners_release(struct owners *owners)
{
	forget_cgroups(owners);
	buffer_release(&owners->common);
}
