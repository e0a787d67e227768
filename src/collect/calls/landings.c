#include "collect/calls/landings.h"

#include "base/hash.h"
#include "bpf/calls_abi.h"
#include "symbols/instruction.h"

/* The kernel takes long to remove a set, so there are few, and they come ever more slowly. */
#define MAX_SETS 64
#define MAX_WANTED 512
#define FIRST_PAUSE_NS (10 * NS_PER_MS)
#define LAST_PAUSE_NS (2 * NS_PER_SECOND)

static bool can_probe(struct uprobe_place place)
{
	uint8_t code[16];
	ssize_t size = pread(place.file, code, sizeof(code), (off_t)place.offset);
	struct instruction instruction = instruction_decode(cursor_over(code, MAX(size, 0)));

	return instruction.kind != INSTRUCTION_INVALID && instruction.can_probe;
}

/* A function that was entered by a jump may have a pointer to data in a return address's place. */
static bool follows_call(struct uprobe_place place)
{
	uint8_t code[8];

	if (pread(place.file, code, sizeof(code), (off_t)(place.offset - sizeof(code))) !=
	    sizeof(code))
		return false;
	for (size_t at = 0; at < sizeof(code); at++)
		if (instruction_is_call(cursor_over(code + at, sizeof(code) - at)))
			return true;
	return false;
}

void landings_want(struct landings *landings, const struct processes *processes, pid_t pid,
                   pid_t tid, uint64_t address)
{
	const struct process *process = map_get_pointer(&processes->by_pid, pid);
	uint64_t key = hash_number(address) + pid;
	struct landing landing = {.pid = pid};
	const struct mapping *mapping;
	struct stat status;

	if (!process || map_get(&landings->known, key) || landings->wanted.count == MAX_WANTED)
		return;
	mapping = space_find(process->space, address);
	if (!mapping || !mapping->image || map_put(&landings->known, key, pid) < 0)
		return;
	landing.place.offset = address - mapping->start + mapping->offset;
	landing.place.file = mapped_file_open(&(struct mapped_file){.tid = tid,
	                                                            .start = mapping->start,
	                                                            .end = mapping->end,
	                                                            .inode = mapping->image->inode,
	                                                            .path = mapping->image->path},
	                                      &status);
	if (!follows_call(landing.place) || !can_probe(landing.place) ||
	    ARRAY_PUSH(landings->wanted, landing) < 0)
		closep(&landing.place.file);
}

/* Moves a process's wanted places to `places`, which has room for all. Returns their count. */
static size_t take_wanted(struct landings *landings, pid_t pid, struct uprobe_place *places)
{
	size_t count = 0, kept = 0;

	ARRAY_FOREACH(landing, landings->wanted) {
		if (landing->pid == pid)
			places[count++] = landing->place;
		else
			landings->wanted.items[kept++] = *landing;
	}
	landings->wanted.count = kept;
	return count;
}

static void close_places(struct uprobe_place *places, size_t count)
{
	for (size_t i = 0; i < count; i++)
		closep(&places[i].file);
}

/* Should it fail, the calls stay marked as estimates. */
static void set_for(struct landings *landings, struct tracefs *tracefs, int program, pid_t pid)
{
	struct landing_set set = {pid, {.cookie = LANDING_COOKIE, .program = program}};
	struct uprobe_place places[MAX_WANTED];
	size_t count = take_wanted(landings, pid, places);
	struct error ignored;

	if (uprobe_event_define(&set.event, tracefs, places, count, &ignored) < 0 ||
	    uprobe_event_open(&set.event, tracefs, pid, pid, false, &ignored) < 0 ||
	    !set.event.handles.count || ARRAY_PUSH(landings->sets, set) < 0)
		uprobe_event_remove(&set.event, tracefs);
	close_places(places, count);
}

void landings_set(struct landings *landings, struct tracefs *tracefs, int program, int64_t now)
{
	if (!landings->wanted.count || now < landings->next_at)
		return;
	while (landings->wanted.count && landings->sets.count < MAX_SETS)
		set_for(landings, tracefs, program, landings->wanted.items[0].pid);
	landings->pause = MIN(landings->pause * 2 ?: FIRST_PAUSE_NS, LAST_PAUSE_NS);
	landings->next_at = now + landings->pause;
}

static int is_of_process(struct map_entry *entry, void *pid)
{
	return (pid_t)entry->value == *(pid_t *)pid;
}

void landings_forget(struct landings *landings, pid_t pid)
{
	struct uprobe_place places[MAX_WANTED];

	close_places(places, take_wanted(landings, pid, places));
	map_remove_if(&landings->known, is_of_process, &pid);
	ARRAY_FOREACH(set, landings->sets)
		set->pid = set->pid == pid ? 0 : set->pid;
}

/* One at a time, so that the collector is not held up. */
void landings_sweep(struct landings *landings, const struct tracefs *tracefs)
{
	ARRAY_FOREACH(set, landings->sets) {
		if (!set->pid) {
			uprobe_event_remove(&set->event, tracefs);
			*set = landings->sets.items[--landings->sets.count];
			return;
		}
	}
}

void landings_release(struct landings *landings, const struct tracefs *tracefs)
{
	ARRAY_FOREACH(landing, landings->wanted)
		closep(&landing->place.file);
	ARRAY_FOREACH(set, landings->sets)
		uprobe_event_remove(&set->event, tracefs);
	free(landings->wanted.items);
	free(landings->sets.items);
	map_release(&landings->known);
	*landings = (struct landings){0};
}
