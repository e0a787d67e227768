/* Flags are described in tables, from which both the parser and --help work. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"

/* A table of flags ends with a zeroed entry. */
struct flag {
	const char *name;  /* without its dashes */
	const char *value; /* what --help calls its value, such as "PATH"; NULL for a switch */
	const char *help;
	char letter; /* of the short form, or 0 */
};

/* The weakest comes first. */
enum flag_source {
	SOURCE_FILE,
	SOURCE_SECTION, /* the command's own, in the config file */
	SOURCE_STORED,  /* by `ctl set` */
	SOURCE_ENVIRONMENT,
	SOURCE_COMMAND_LINE,
	SOURCE_LIVE, /* by `ctl set`, since this daemon started */
	SOURCE_COUNT,
};

struct given_flag {
	const char *name, *value; /* a switch has the value "" */
	enum flag_source source;
	const char *origin; /* "FILE:LINE" or "$VARIABLE"; NULL on the command line */
	bool is_off;        /* asks for the default; only among the offers */
};

struct arguments {
	ARRAY(struct given_flag) flags;     /* those in force, in the order given */
	ARRAY(struct given_flag) offers;    /* those too that a stronger source hides */
	ARRAY(char *) strings;              /* what they point to, besides argv */
	const struct config_source *config; /* the file that was read */
	ARRAY(const char *) operands;
	const struct command_call *lent; /* set where a server runs the command for a client */
	int64_t deadline;                /* from --timeout, or 0 */
	char **job; /* what follows "--", ending with NULL, for a command that runs one; or NULL */
};

/* `tables` ends with NULL. Unless `runs_job`, what follows "--" counts as operands. */
int arguments_parse(char **argv, const struct flag *const *tables, bool runs_job,
                    struct arguments *ret, struct error *err);
void arguments_release(struct arguments *args);

/* "true", "yes", "on" or "1"; their opposites or "". Returns whether it is one of those. */
bool switch_parse(const char *text, bool *ret);

/* The value given last, or NULL. */
const char *arguments_get(const struct arguments *args, const char *name);

static inline bool arguments_has(const struct arguments *args, const char *name)
{
	return arguments_get(args, name) != NULL;
}

/* Appends every value of a flag, with commas between. Returns whether it was given. */
bool arguments_join(const struct arguments *args, const char *name, struct buffer *out);

/* These leave `*value` as it is when the flag is absent, so set the default first. */
int arguments_number(const struct arguments *args, const char *name, int64_t min, int64_t max,
                     int64_t *value, struct error *err);
int arguments_duration(const struct arguments *args, const char *name, int64_t min, int64_t max,
                       int64_t *value, struct error *err);
/* `choices` ends with NULL; the value is a position in it. */
int arguments_choice(const struct arguments *args, const char *name, const char *const *choices,
                     int *value, struct error *err);
/* Sets every --label KEY=VALUE in a label set. */
int arguments_labels(const struct arguments *args, struct buffer *set, struct error *err);
