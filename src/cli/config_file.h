/* The text of a config file. Its sections are the commands, and its keys are their flags. */
#pragma once

#include "cli/command.h"

#define CONFIG_MAX_BYTES (64 * KIB)

struct config_entry {
	const struct command *section; /* NULL before the first */
	const char *key;               /* as the flag spells it */
	char *value;                   /* "" leaves the flag at its default */
	size_t line;
};

/* A zeroed one is empty. */
struct config {
	ARRAY(struct config_entry) entries;
};

/* Errors start with "PATH:LINE: ". */
int config_parse(const struct buffer *text, const char *path, struct config *ret,
                 struct error *err);
void config_release(struct config *config);

/* The flag that a key means in a section, or for NULL in any. Case and _ for - do not matter. */
int config_find_key(const struct command *section, const char *key, const struct flag **ret,
                    struct error *err);

/* Appends "KEY = VALUE\n", in quotes where the value would not read back the same without. */
void config_put_entry(struct buffer *out, const char *key, const char *value);
