#include "collect/markers/code_labels.h"

#include <inttypes.h>

#include "base/demangle.h"
#include "base/hash.h"
#include "base/text.h"
#include "collect/processes.h"
#include "markers/api_abi.h"

#define MAX_LABELS 65536
#define MAX_KIND_BYTES 24

struct code_label {
	struct location location; /* held until the name is final */
	char *name;
	char kind[MAX_KIND_BYTES];
	char stand_in[sizeof(MARKER_CODE_SIGN) + 16];
};

/* Returns where the sign begins, or NULL. */
static const char *find_number(const char *name, uint64_t *ret)
{
	const char *sign = strstr(name, MARKER_CODE_SIGN), *digits;

	if (!sign)
		return NULL;
	digits = sign + strlen(MARKER_CODE_SIGN);
	if (!*digits || digits[strspn(digits, "0123456789abcdef")])
		return NULL;
	*ret = strtoull(digits, NULL, 16);
	return sign;
}

static struct code_label *add(struct code_labels *labels, uint64_t key, const char *kind,
                              struct location location)
{
	struct code_label *label = NULL;

	if (labels->by_key.count < MAX_LABELS &&
	    ARRAY_RESERVE(labels->unnamed, labels->unnamed.count + 1) == 0)
		label = calloc(1, sizeof(*label));
	if (!label || map_put_pointer(&labels->by_key, key, label) < 0) {
		free(label);
		return NULL;
	}
	label->location = (struct location){code_source_hold(location.source), location.address};
	text_copy(label->kind, sizeof(label->kind), kind);
	(void)snprintf(label->stand_in, sizeof(label->stand_in), MARKER_CODE_SIGN "%" PRIx64, key);
	labels->unnamed.items[labels->unnamed.count++] = label;
	return label;
}

const char *code_labels_stand_in(struct code_labels *labels, struct processes *processes, pid_t pid,
                                 const char *name)
{
	const struct process *process = map_get_pointer(&processes->by_pid, pid);
	const struct mapping *mapping;
	struct code_label *label;
	char kind[MAX_KIND_BYTES];
	uint64_t address, key;
	const char *sign = find_number(name, &address);
	struct image *image;

	mapping = sign && process && process->space ? space_find(process->space, address) : NULL;
	if (!mapping || !mapping->image)
		return name;
	image = mapping->image;
	processes_need_image(processes, pid, mapping);
	address += mapping->offset - mapping->start;
	(void)snprintf(kind, sizeof(kind), "%.*s", (int)(sign - name), name);
	key = hash_bytes((uint64_t[]){image->device, image->inode, image->modified, address},
	                 4 * sizeof(uint64_t)) +
	      hash_bytes(kind, strlen(kind));
	label = map_get_pointer(&labels->by_key, key)
	                ?: add(labels, key, kind, (struct location){&image->source, address});
	return label ? label->stand_in : name;
}

static bool is_ready(const struct code_label *label)
{
	return label->location.source->ops->is_ready(label->location.source);
}

bool code_labels_are_ready(const struct code_labels *labels)
{
	ARRAY_FOREACH(label, labels->unnamed)
		if (!is_ready(*label))
			return false;
	return true;
}

/* "parallel in solve (grid.c:42)". With no line, an offset keeps a function's regions apart. */
static void give_name(struct code_label *label)
{
	struct code_names names = {.count = 1};
	const struct named_frame *inner = &names.frames[0];
	struct buffer text = {0};
	const char *file;

	label->location.source->ops->name(label->location.source, label->location.address, &names);
	file = inner->file && *inner->file ? inner->file : inner->frame.file;
	buffer_puts(&text, label->kind);
	if (inner->frame.kind != FRAME_UNNAMED) {
		buffer_puts(&text, " in ");
		demangle(&text, inner->frame.name, NAMES_SHORT);
	}
	if (inner->line && file && *file)
		buffer_printf(&text, " (%s:%u)", text_basename(file), inner->line);
	else
		buffer_printf(&text, " (%s+0x%" PRIx64 ")", inner->frame.image,
		              label->location.address);
	free(TAKE(label->name, text.data));
}

static void give_names(struct code_labels *labels)
{
	size_t kept = 0;

	ARRAY_FOREACH(label, labels->unnamed) {
		give_name(*label);
		if (is_ready(*label))
			code_source_drop(TAKE_PTR((*label)->location.source));
		else
			labels->unnamed.items[kept++] = *label;
	}
	labels->unnamed.count = kept;
}

/* NULL if `text` is no stand-in. */
static const char *name_for(const struct code_labels *labels, const char *text)
{
	uint64_t key;
	const struct code_label *label =
		find_number(text, &key) ? map_get_pointer(&labels->by_key, key) : NULL;

	return label ? label->name : NULL;
}

static void rename_task(const struct code_labels *labels, struct batch *batch, uint32_t *set)
{
	const char *name = name_for(labels, labels_get(batch_get_labels(batch, *set), "task"));
	AUTO(buffer_release) struct buffer renamed = {0};

	if (!name)
		return;
	labels_set_all(&renamed, batch_get_labels(batch, *set));
	labels_set(&renamed, "task", name);
	batch->failed |= renamed.failed;
	*set = batch_labels(batch, labels_in(&renamed));
}

/* Inlined copies of a region get one name, so keys may repeat afterwards. Readers sum them. */
void code_labels_apply(struct code_labels *labels, struct batch *batch)
{
	if (!labels->by_key.count)
		return;
	give_names(labels);
	ARRAY_FOREACH(series, batch->series)
		rename_task(labels, batch, &series->key.labels);
	ARRAY_FOREACH(note, batch->notes)
		rename_task(labels, batch, &note->key.labels);
	ARRAY_FOREACH(group, batch->span_groups) {
		const char *name = name_for(labels, batch_text(batch, group->key.name));

		if (name)
			group->key.name = batch_string(batch, name);
		rename_task(labels, batch, &group->key.labels);
	}
}

void code_labels_release(struct code_labels *labels)
{
	MAP_FOREACH(entry, &labels->by_key) {
		struct code_label *label = entry->pointer;

		code_source_drop(label->location.source);
		free(label->name);
		free(label);
	}
	map_release(&labels->by_key);
	ARRAY_FREE(labels->unnamed);
}
