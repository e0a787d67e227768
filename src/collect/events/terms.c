#include "collect/events/terms.h"

#include <ctype.h>
#include <math.h>

#include "base/cleanup.h"
#include "base/suggest.h"
#include "base/text.h"
#include "collect/counters/sysfs.h"

#define TERMS_SIZE 512

struct encoding {
	struct event *event;
	const struct pmu *pmu;
	struct perf_event_attr attr;
	char awaited[64]; /* a term that an alias leaves to the user, with "=?" */
};

/* Files with a dot, such as energy-pkg.unit, describe an alias and are none. */
static bool is_file_name(const char *word)
{
	return *word && !strpbrk(word, "/.");
}

static bool read_alias(char *ret, const struct pmu *pmu, const char *name)
{
	return is_file_name(name) && sysfs_text(ret, TERMS_SIZE, pmu->folder, "events/%s", name);
}

bool pmu_has_alias(const struct pmu *pmu, const char *name)
{
	char terms[TERMS_SIZE];

	return read_alias(terms, pmu, name);
}

static bool parse_number(const char *text, int base, uint64_t *ret)
{
	char *end;

	errno = 0;
	*ret = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : base);
	return isxdigit((unsigned char)*text) && !*end && !errno;
}

bool raw_code_parse(const char *text, uint64_t *ret)
{
	return *text == 'r' && parse_number(text + 1, 16, ret);
}

static __u64 *config_named(struct perf_event_attr *attr, const char *name)
{
	if (text_equal(name, "config"))
		return &attr->config;
	if (text_equal(name, "config1"))
		return &attr->config1;
	return text_equal(name, "config2") ? &attr->config2 : NULL;
}

/* `format` is like "config:0-7,32-35": the value's bits go to those places, the lowest first. */
static int set_bits(struct encoding *encoding, const char *term, char *format, uint64_t value,
                    struct error *err)
{
	char *at = format;
	__u64 *config = config_named(&encoding->attr, strsep(&at, ":"));
	int width = 0;

	if (!config || !at)
		return error_set(err, -EINVAL, "'%s' lies in %s, which flamewell cannot set", term,
		                 format);
	while (isdigit((unsigned char)*at)) {
		long first = strtol(at, &at, 10),
		     last = *at == '-' ? strtol(at + 1, &at, 10) : first;

		for (long bit = first; bit <= last && bit < 64; bit++, width++, value >>= 1)
			*config = (*config & ~(1ULL << bit)) | (value & 1) << bit;
		at += *at == ',';
	}
	if (value)
		return error_set(err, -EINVAL, "'%s' has %d bit%s on %s: give a smaller value",
		                 term, width, width == 1 ? "" : "s", encoding->pmu->name);
	return 0;
}

static int unknown_word(const struct pmu *pmu, const char *word, struct error *err)
{
	AUTO(globfree) glob_t formats = sysfs_list(pmu->folder, "format/*");
	AUTO(globfree) glob_t aliases = sysfs_list(pmu->folder, "events/*");
	struct suggestion hint = {.typed = word};

	PATHS_FOREACH(path, formats)
		suggestion_offer(&hint, text_basename(*path));
	PATHS_FOREACH(path, aliases)
		if (is_file_name(text_basename(*path)))
			suggestion_offer(&hint, text_basename(*path));
	if (hint.nearest)
		return error_set(err, -ENOENT, "%s has no event or term '%s': did you mean %s?",
		                 pmu->name, word, hint.nearest);
	return error_set(err, -ENOENT,
	                 "%s has no event or term '%s': flamewell events lists what it has",
	                 pmu->name, word);
}

static int apply_term(struct encoding *encoding, const char *key, const char *text,
                      struct error *err)
{
	__u64 *config = config_named(&encoding->attr, key);
	uint64_t value = 1;
	char format[128];

	if (!*key)
		return error_set(err, -EINVAL, "a term is empty: write PMU/TERM=VALUE,.../");
	if (text && text_equal(key, "name") && *text) {
		text_copy(encoding->event->name, sizeof(encoding->event->name), text);
		text_copy(encoding->event->base, sizeof(encoding->event->base), text);
		return 0;
	}
	if (text && text_equal(text, "?")) {
		text_copy(encoding->awaited, sizeof(encoding->awaited), key);
		return 0;
	}
	if (text && !parse_number(text, 10, &value))
		return error_set(err, -EINVAL, "'%s' cannot be '%s': give a number, as 60 or 0x3c",
		                 key, text);
	if (text_equal(key, encoding->awaited))
		*encoding->awaited = '\0';
	if (is_file_name(key) &&
	    sysfs_text(format, sizeof(format), encoding->pmu->folder, "format/%s", key))
		return set_bits(encoding, key, format, value, err);
	if (!text && raw_code_parse(key, &value))
		config = &encoding->attr.config;
	if (!config)
		return unknown_word(encoding->pmu, key, err);
	*config = value;
	return 0;
}

static int apply_alias(struct encoding *encoding, const char *name, char *terms, struct error *err)
{
	struct event *event = encoding->event;
	char text[64];
	double scale;

	for (char *term; (term = strsep(&terms, ","));) {
		const char *key = strsep(&term, "=");

		if (apply_term(encoding, key, term, err) < 0)
			return err->code;
	}
	(void)sysfs_text(text, sizeof(text), encoding->pmu->folder, "events/%s.scale", name);
	scale = strtod(text, NULL);
	event->scale = isfinite(scale) && scale > 0 ? scale : 1;
	(void)sysfs_text(text, sizeof(text), encoding->pmu->folder, "events/%s.unit", name);
	text_copy(event->unit, sizeof(event->unit), text_equal(text, "ns") ? "nanoseconds" : text);
	return 0;
}

int terms_add_part(struct event *event, const struct pmus *pmus, const struct pmu *pmu,
                   const char *terms, struct error *err)
{
	struct encoding encoding = {event, pmu, {.type = pmu->type}, ""};
	char copy[TERMS_SIZE], alias[TERMS_SIZE], *rest = copy;

	text_copy(copy, sizeof(copy), terms);
	for (char *term; (term = strsep(&rest, ","));) {
		const char *key = strsep(&term, "=");

		if ((!term && read_alias(alias, pmu, key)
		             ? apply_alias(&encoding, key, alias, err)
		             : apply_term(&encoding, key, term, err)) < 0)
			return err->code;
	}
	if (*encoding.awaited)
		return error_set(err, -EINVAL, "a value is needed for '%s': add ,%s=N to the terms",
		                 encoding.awaited, encoding.awaited);
	return event_add_part(event, pmus, pmu, encoding.attr, err);
}
