#include "collect/calls/targets.h"

#include <ctype.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/suggest.h"
#include "base/text.h"

#define PRESET_NAMES "hip, hsa, cuda, level-zero or mpi"

/* A preset's rows stand together. MPI's clocks are left out: programs call them in tight loops. */
static const struct {
	const char *name, *library, *glob;
} presets[] = {
	{"hip", "libamdhip64", "hip[A-Z]*"},
	{"hip", "libamdhip64", "__hipRegisterFunction"},
	{"hsa", "libhsa-runtime64", "hsa_*"},
	{"cuda", "libcuda", "cu[A-Z]*"},
	{"level-zero", "libze_loader", "ze[A-Z]*"},
	{"mpi", "libmpi", "MPI_[A-VX-Z][a-z]*"},
	{"mpi", "libmpi", "MPI_W[ai]*"},
	{"mpi", "libmpich", "MPI_[A-VX-Z][a-z]*"},
	{"mpi", "libmpich", "MPI_W[ai]*"},
};

static int add_target(struct targets *targets, struct target target, struct error *err)
{
	if (targets->count == SITES_MAX_GLOBS)
		return error_set(err, -EINVAL,
		                 "--trace takes at most %d patterns: join some with wildcards",
		                 SITES_MAX_GLOBS);
	targets->list[targets->count++] = target;
	return 0;
}

static int add_preset(struct targets *targets, const char *word, struct error *err)
{
	struct suggestion suggestion = {.typed = word};
	size_t before = targets->count;

	for (size_t i = 0; i < COUNT_OF(presets); i++) {
		suggestion_offer(&suggestion, presets[i].name);
		if (text_equal(word, presets[i].name) &&
		    add_target(targets,
		               (struct target){presets[i].library, presets[i].glob, word, word},
		               err) < 0)
			return err->code;
	}
	if (targets->count > before)
		return 0;
	if (suggestion.nearest)
		return error_set(err, -EINVAL, "--trace has no preset '%s': did you mean %s?", word,
		                 suggestion.nearest);
	return error_set(err, -EINVAL,
	                 "--trace has no preset '%s': give " PRESET_NAMES
	                 ", or LIBRARY:GLOB, as in 'libz:deflate*'",
	                 word);
}

static const char *keep(struct targets *targets, const char *text, size_t length)
{
	return interner_text(&targets->strings, interner_add(&targets->strings, text, length));
}

static int add_word(struct targets *targets, const char *word, struct error *err)
{
	const char *colon = strchr(word, ':');

	if (!colon)
		return add_preset(targets, word, err);
	if (colon == word || !colon[1] || colon[1] == ':')
		return error_set(
			err, -EINVAL,
			"--trace '%s' lacks a %s: write LIBRARY:GLOB, as in 'libz:deflate*'", word,
			colon[1] ? "library" : "glob");
	return add_target(targets,
	                  (struct target){keep(targets, word, colon - word), colon + 1, word, NULL},
	                  err);
}

int targets_parse(struct targets *targets, const char *text, struct error *err)
{
	for (const char *end; (end = strchr(text, '\n')); text = end + 1)
		if (add_word(targets, keep(targets, text, end - text), err) < 0)
			return err->code;
	return targets->strings.failed ? error_nomem(err) : 0;
}

int targets_add_word(char text[TRACE_TEXT_BYTES], const char *word, struct error *err)
{
	AUTO(targets_release) struct targets targets = {0};
	size_t used = strlen(text);

	if (strchr(word, '\n'))
		return error_set(err, -EINVAL, "--trace takes one pattern: repeat it for more");
	if (used + strlen(word) + 2 > TRACE_TEXT_BYTES)
		return error_set(err, -EINVAL,
		                 "--trace takes at most %d bytes in all: shorten it with wildcards",
		                 TRACE_TEXT_BYTES);
	(void)snprintf(text + used, TRACE_TEXT_BYTES - used, "%s\n", word);
	return targets_parse(&targets, text, err);
}

void targets_release(struct targets *targets)
{
	interner_release(&targets->strings);
}

/* "z", "libz" and "libz.so.1" all mean libz.so.1.2.13; "libc" means libc-2.31.so, not libcap. */
static bool is_version_of(const char *file, const char *name)
{
	const char *suffix = strstr(name, ".so");
	size_t length = suffix ? (size_t)(suffix - name) : strlen(name);

	if (strncmp(file, name, length) != 0)
		return false;
	file += length;
	if (*file == '-' && isxdigit((unsigned char)file[1]))
		file += strspn(file, "-0123456789abcdef");
	return !*file || text_starts_with(file, ".so") ||
	       (*file == '.' && isdigit((unsigned char)file[1]));
}

bool target_names_file(const struct target *target, const char *path)
{
	const char *file = text_basename(path);

	if (strchr(target->library, '/'))
		return text_equal(target->library, path);
	return text_equal(file, target->library) || is_version_of(file, target->library) ||
	       (text_starts_with(file, "lib") && is_version_of(file + 3, target->library));
}

uint64_t targets_of_word(const struct targets *targets, size_t number)
{
	uint64_t bits = 0;

	for (size_t i = 0; i < targets->count; i++)
		bits |= (uint64_t)(targets->list[i].word == targets->list[number].word) << i;
	return bits;
}
