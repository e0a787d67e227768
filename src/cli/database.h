/* Which database a command works on. */
#pragma once

#include "cli/options.h"
#include "store/store.h"

extern const struct flag database_flags[]; /* --db */
extern const struct flag save_flags[];     /* --save, --append, --replace */

/* --db, else $FLAMEWELL_DB, else ./flamewell.db. */
const char *database_path(const struct arguments *args);

/* Creates the file if need be; under sudo, one in the working directory is the caller's. */
int database_open_for_writing(const struct arguments *args, struct store **ret, struct error *err);

/* Where none is named and there is none here, it goes on to the service's, and says so. */
int database_open_for_reading(const struct arguments *args, struct store **ret, struct error *err);

/* Reads `save_flags`. */
int arguments_save(const struct arguments *args, struct save *ret, struct error *err);

/* Appends " --db PATH", quoted for a shell, if --db was given: for the command to type next. */
void database_put_flag(const struct arguments *args, struct buffer *out);
