/*
 * DB.settings, a config file in which a daemon keeps what `ctl set` gave it. It is not in the
 * database, since the collector starts before that is opened.
 */
#pragma once

#include "cli/options.h"

/* Adds them to `args`. A file that another user can write is passed over, with a warning. */
int stored_settings_load(const char *database, struct arguments *args, struct error *err);

/* Held open, since a daemon that has dropped its privileges may be unable to open it. */
struct stored_settings {
	int fd;
	struct buffer path;
	struct error trouble; /* why `fd` is not open */
};

/* A failure is reported by the first save. */
void stored_settings_open(const char *database, struct stored_settings *ret);
void stored_settings_close(struct stored_settings *stored);

static inline bool is_stored_setting(const struct given_flag *offer)
{
	return offer->source == SOURCE_STORED || offer->source == SOURCE_LIVE;
}

/* Replaces its contents with such offers of `args`. They are on the disk when it returns. */
int stored_settings_save(struct stored_settings *stored, const struct arguments *args,
                         struct error *err);
