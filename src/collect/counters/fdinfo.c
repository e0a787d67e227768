#include "collect/counters/fdinfo.h"

#include <ctype.h>

#include "base/text.h"

#define BLANKS " \t\r"
#define MAX_LINE 160

struct field {
	const char *key, *unit;
	uint64_t value;
};

static bool split(char *line, struct field *ret)
{
	char *at = strchr(line, ':');

	if (!at)
		return false;
	*at++ = '\0';
	at += strspn(at, BLANKS);
	if (!isdigit((unsigned char)*at))
		return false;
	errno = 0;
	ret->key = line;
	ret->value = strtoull(at, &at, 10);
	at += strspn(at, BLANKS);
	at[strcspn(at, BLANKS)] = '\0';
	ret->unit = at;
	return errno == 0;
}

/* The name that follows `prefix` in the key, or NULL. */
static const char *named(const struct field *field, const char *prefix)
{
	const char *name = text_starts_with(field->key, prefix) ? field->key + strlen(prefix) : "";

	return *name && strlen(name) < PART_NAME_SIZE ? name : NULL;
}

static struct fdinfo_engine *engine_of(struct fdinfo *info, const char *name)
{
	struct fdinfo_engine *engine = info->engines;

	for (; engine < info->engines + info->engine_count; engine++)
		if (text_equal(engine->name, name))
			return engine;
	if (info->engine_count == FDINFO_MAX_PARTS)
		return NULL;
	info->engine_count++;
	*engine = (struct fdinfo_engine){.capacity = 1};
	text_copy(engine->name, sizeof(engine->name), name);
	return engine;
}

static bool take_engine(struct fdinfo *info, const struct field *field)
{
	const char *capacity = named(field, "drm-engine-capacity-");
	const char *time = text_equal(field->unit, "ns") ? named(field, "drm-engine-") : NULL;
	const char *cycles = named(field, "drm-cycles-");
	const char *name = capacity ?: time ?: cycles ?: named(field, "drm-total-cycles-");
	struct fdinfo_engine *engine = name ? engine_of(info, name) : NULL;

	if (!engine)
		return name;
	if (capacity) {
		engine->capacity = MAX(field->value, 1);
	} else if (time) {
		engine->nanoseconds = field->value;
		engine->has_time = true;
	} else if (cycles) {
		engine->cycles = field->value;
	} else {
		engine->total_cycles = field->value;
		engine->has_total_cycles = true;
	}
	return true;
}

static void set_region(struct fdinfo *info, const char *name, int64_t bytes, int rank)
{
	size_t at = 0;

	while (at < info->region_count && !text_equal(info->regions[at].name, name))
		at++;
	if (at == FDINFO_MAX_PARTS || info->regions[at].rank > rank)
		return;
	info->region_count = MAX(info->region_count, at + 1);
	info->regions[at] = (struct fdinfo_region){.bytes = bytes, .rank = rank};
	text_copy(info->regions[at].name, PART_NAME_SIZE, name);
}

static void take_region(struct fdinfo *info, const struct field *field)
{
	/* The later, the nearer to "memory in use". */
	static const char *const keys[] = {"drm-total-", "drm-memory-", "drm-resident-"};
	static const char *const units[] = {"", "KiB", "MiB", "GiB"};

	for (size_t rank = 0; rank < COUNT_OF(keys); rank++) {
		const char *name = named(field, keys[rank]);

		for (size_t unit = 0; name && unit < COUNT_OF(units); unit++)
			if (text_equal(field->unit, units[unit]) &&
			    field->value <= (uint64_t)INT64_MAX >> (10 * unit))
				set_region(info, name, (int64_t)(field->value << (10 * unit)),
				           (int)rank);
	}
}

bool fdinfo_parse(const char *text, struct fdinfo *ret)
{
	bool has_client = false;

	*ret = (struct fdinfo){0};
	while (*text) {
		size_t length = strcspn(text, "\n");
		char line[MAX_LINE] = "";
		struct field field;

		if (length < sizeof(line))
			memcpy(line, text, length);
		text += length + (text[length] == '\n');
		if (!split(line, &field))
			continue;
		if (text_equal(field.key, "drm-client-id")) {
			ret->client = field.value;
			has_client = true;
		} else if (!take_engine(ret, &field)) {
			take_region(ret, &field);
		}
	}
	return has_client;
}

static double grow(uint64_t *highest, uint64_t value)
{
	uint64_t growth = value > *highest ? value - *highest : 0;

	*highest += growth;
	return (double)growth;
}

int64_t fdinfo_advance(struct fdinfo *before, const struct fdinfo_engine *engine, int64_t elapsed)
{
	/* amdgpu lists an engine only once it has been used, so a new one starts from 0. */
	struct fdinfo_engine *old = engine_of(before, engine->name);
	double capacity = (double)engine->capacity, cycles, passed;
	bool had_total;

	if (!old)
		return -1;
	if (engine->has_time)
		return share_from(grow(&old->nanoseconds, engine->nanoseconds),
		                  (double)elapsed * capacity);
	cycles = grow(&old->cycles, engine->cycles);
	had_total = old->has_total_cycles;
	passed = grow(&old->total_cycles, engine->total_cycles);
	/* The GPU's own clock starts again when it wakes. */
	old->total_cycles = engine->total_cycles;
	old->has_total_cycles = engine->has_total_cycles;
	return had_total && passed > 0 ? share_from(cycles, passed * capacity) : -1;
}
